static const char *const source =
{{ c_text::program(self.kernel().unwrap_or_default().as_str()) }};
