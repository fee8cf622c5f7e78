//! Targets side by side and over time: matching, statistics, the gate, trends, and what they write.
