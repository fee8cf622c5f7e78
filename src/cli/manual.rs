//! `clstress completions` and `clstress man`.

use anyhow::Result;
use clap_mangen::Man;

use super::{Exit, console};

pub fn completions(shell: clap_complete::Shell, mut command: clap::Command) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "clstress", &mut script);
    console::print(&String::from_utf8_lossy(&script))?;
    Ok(Exit::Success)
}

/// One page, with a section for each command.
pub fn man(command: clap::Command) -> Result<Exit> {
    let mut page = Vec::new();
    let whole = Man::new(command.clone());
    whole.render_title(&mut page)?;
    whole.render_name_section(&mut page)?;
    whole.render_synopsis_section(&mut page)?;
    whole.render_description_section(&mut page)?;
    whole.render_options_section(&mut page)?;
    // The options above are those of `run`.
    for subcommand in command.get_subcommands().filter(|subcommand| subcommand.get_name() != "run")
    {
        let name = format!("clstress {}", subcommand.get_name());
        let part = Man::new(subcommand.clone().bin_name(&name));
        let mut text = Vec::new();
        part.render_synopsis_section(&mut text)?;
        part.render_description_section(&mut text)?;
        part.render_options_section(&mut text)?;
        page.extend(format!(".SH \"{}\"\n", name.to_uppercase()).bytes());
        page.extend(String::from_utf8_lossy(&text).replace(".SH ", ".SS ").bytes());
    }
    whole.render_extra_section(&mut page)?;
    console::print(&String::from_utf8_lossy(&page))?;
    Ok(Exit::Success)
}
