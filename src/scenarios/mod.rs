//! The patterns of API calls, a file and a registry line each. They never time, print or write.

mod build;
mod coexist;
mod cold_start;
mod context_churn;
pub mod cycle;
mod events;
mod failed_events;
mod flush_finish;
mod gl_sharing;
mod launch_shapes;
mod many_objects;
mod mem_churn;
mod parts;
mod queue_churn;
mod reload;
mod scenario;
mod sub_buffers;

pub use scenario::*;

/// Every scenario with its variants, in the order in which they are listed and checked.
const REGISTRY: &[&[Scenario]] = &[
    cycle::VARIANTS,
    cold_start::VARIANTS,
    queue_churn::VARIANTS,
    context_churn::VARIANTS,
    mem_churn::VARIANTS,
    build::VARIANTS,
    flush_finish::VARIANTS,
    events::VARIANTS,
    failed_events::VARIANTS,
    launch_shapes::VARIANTS,
    sub_buffers::VARIANTS,
    many_objects::VARIANTS,
    gl_sharing::VARIANTS,
    reload::VARIANTS,
    coexist::VARIANTS,
];

pub fn all() -> impl Iterator<Item = &'static Scenario> {
    REGISTRY.iter().copied().flatten()
}

/// Looks up `scenario` or `scenario:variant`, as a config names it.
pub fn find(name: &str) -> Option<&'static Scenario> {
    all().find(|scenario| scenario.name == name)
}

/// Well-mixed bits that depend on nothing but the arguments, so that data can be made twice.
pub fn noise(seed: u64, index: usize) -> u32 {
    let mixed = (index as u32).wrapping_add(seed as u32).wrapping_mul(0x9e37_79b1);
    let mixed = (mixed ^ (mixed >> 15) ^ (seed >> 32) as u32).wrapping_mul(0x85eb_ca6b);
    mixed ^ (mixed >> 13)
}

#[cfg(test)]
mod tests {
    /// The integration tests take their list of variants from that table too.
    #[test]
    fn the_manual_has_a_row_for_every_variant() {
        let rows = include_str!("../../docs/scenarios.md")
            .lines()
            .map(|line| line.split('|').map(str::trim).collect());
        let rows: Vec<Vec<_>> =
            rows.filter(|row: &Vec<_>| row.len() == 7 && row[1].starts_with('`')).collect();
        assert_eq!(rows.len(), super::all().count());
        for (scenario, row) in super::all().zip(rows) {
            assert_eq!(row[1].trim_matches('`'), scenario.name);
            assert_eq!(row[4], scenario.basis.to_string());
            let (mut listed, mut stages) =
                (Vec::from_iter(row[5].split(", ")), scenario.stages.to_vec());
            listed.sort_unstable();
            stages.sort_unstable();
            assert_eq!(listed, stages);
        }
    }
}
