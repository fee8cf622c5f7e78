//! What a process holds, as the OS tells it. A supervisor and its worker both ask.
