//! The stack that a worker prints as it crashes. It costs nothing, and so needs no second crash, but
//! names only exported functions.

/// The frames follow it, as glibc prints them.
pub const BACKTRACE_BEGINS: &str = "clstress: the stack of the thread that crashed\n";
/// The beginnings of the libraries by which a process ends, or through which a call only passes.
const NOT_DRIVERS: [&str; 5] = ["libc.so", "libpthread", "libstdc++", "libgcc_s", "libOpenCL"];
const TOP_FRAMES: usize = 3;

/// Each frame as "libpocl.so.2(+0x4f1c)", the innermost first.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Backtrace(pub Vec<String>);

impl Backtrace {
    /// Takes it out of what a worker printed.
    pub fn take_from(output: &mut String) -> Self {
        let Some((before, after)) = output.split_once(BACKTRACE_BEGINS) else {
            return Self::default();
        };
        let is_frame = |line: &&str| line.trim_end().ends_with(']') && line.contains("[0x");
        let (frames, others): (Vec<_>, Vec<_>) = after.split_inclusive('\n').partition(is_frame);
        let frame = |line: &str| {
            let place = line.split("[0x").next().unwrap_or_default();
            place.rsplit('/').next().unwrap_or_default().trim().to_string()
        };
        let backtrace = Self(frames.into_iter().map(frame).collect());
        *output = format!("{before}{}", others.concat());
        backtrace
    }

    /// Its innermost frames in the driver. `None` if it has none.
    pub fn place(&self) -> Option<String> {
        // The first frame is the signal handler's, and so names clstress's own file.
        let own = self.0.first()?.split('(').next()?;
        let is_drivers = |frame: &&str| {
            frame.split('(').next() != Some(own)
                && !frame.is_empty()
                && !NOT_DRIVERS.iter().any(|name| frame.starts_with(name))
        };
        let frames = self.0.iter().map(String::as_str).filter(is_drivers);
        let top = Vec::from_iter(frames.take(TOP_FRAMES));
        (!top.is_empty()).then(|| top.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_leaves_the_drivers_output_whole_and_its_place_has_no_addresses() {
        let frames = "/bin/clstress(+0x10)[0x55]\n/lib/libc.so.6(abort+0xd3)[0x7f]\nlate words\n\
                      /opt/libcl.so(+0x4f)[0x7e]\n/bin/clstress(+0x20)[0x56]\n";
        let mut output = format!("first words\n{BACKTRACE_BEGINS}{frames}");
        assert_eq!(Backtrace::take_from(&mut output).place().unwrap(), "libcl.so(+0x4f)");
        assert_eq!(output, "first words\nlate words\n");
    }
}
