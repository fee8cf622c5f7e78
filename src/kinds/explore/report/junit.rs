//! An exploration as JUnit XML: a case for the search on each target, and one for each fault.

use super::{Report, is_expected};
use crate::analysis::Side;
use crate::kinds::explore::fault::Fault;
use crate::kinds::explore::state::End;
use crate::report::junit::{self, Case, Element, Problem};
use crate::report::{plain, terminal};

impl Report<'_> {
    pub fn junit(&self, sides: &[Side]) -> String {
        junit::render(sides, |side| {
            let faults = self.state.searches[side.position].faults.iter();
            let faults = faults.map(|fault| self.fault_case(side.position, fault));
            [self.search_case(side)].into_iter().chain(faults).collect()
        })
    }

    /// It passes if the search ran to its end, whatever it found.
    fn search_case(&self, side: &Side) -> Case {
        let search = &self.state.searches[side.position];
        let trouble = match search.end {
            None => Some("the search is unfinished"),
            Some(End::Device) => {
                Some("the search stopped at the first error, crash or hang on the GPU")
            }
            Some(_) if search.programs == 0 => Some("no program could run"),
            Some(_) => None,
        };
        let problem = trouble.map(|message| Problem {
            element: Element::Error,
            status: "unfinished".into(),
            message: message.into(),
            details: terminal::finding(&self.tally(side.position, &side.label, search)),
        });
        Case { name: "explore".into(), seconds: search.spent_s, problem, standing: None }
    }

    fn fault_case(&self, place: usize, fault: &Fault) -> Case {
        let info = &self.run.info;
        let (element, standing) = match is_expected(info, place, fault) {
            true => (Element::Skipped, "known"),
            false => (Element::Failure, "new"),
        };
        let problem = Problem {
            element,
            status: fault.outcome.status.to_string(),
            message: plain(&fault.sentence()),
            details: terminal::finding(&self.fault(place, fault, true)),
        };
        Case {
            name: fault.config(&info.targets[place].label).scenario,
            seconds: 0.0,
            problem: Some(problem),
            standing: info.plan.known_failures.is_some().then(|| standing.into()),
        }
    }
}
