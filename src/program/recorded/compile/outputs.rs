//! The steps that compare what a read or a map gave.

use super::host::in_mapping;
use super::{Comparing, Compiler};
use crate::model::opencl::Role;
use crate::program::code::{Expr, Intrinsic, KernelOutput, Operator, Step};
use crate::program::recorded::check::{Index, Input, Output};

impl Compiler<'_> {
    pub(super) fn plan_checks(&mut self) {
        let checked = self.checked;
        for (place, output) in checked.outputs.iter().enumerate() {
            let Some(wait) = checked.facts[output.call].ended_by() else { continue };
            if self.comparing == Comparing::Nothing || output.is_withdrawn {
                continue;
            }
            self.checks.entry(wait).or_default().push(place);
            if self.can_convict(output) {
                self.poisoned.extend(&output.undefined);
                self.pass = self.pass.or_else(|| Some(self.variable("pass", "long")));
            }
        }
    }

    fn can_convict(&self, output: &Output) -> bool {
        let (checked, call) = (self.checked, &self.checked.calls[output.call]);
        self.comparing == Comparing::StableKernels
            && output.is_from_kernel
            && call.output.is_some()
            && !checked.hazards.contains(&call.number)
            // SVM cannot be made with contents.
            && output.undefined.iter().all(|&root| checked.objects[root].role == Role::Mem)
    }

    /// Those of the commands that the call at `wait` shows to have ended.
    pub(super) fn add_checks(&mut self, wait: Index, steps: &mut Vec<Step>) {
        for place in self.checks.remove(&wait).unwrap_or_default() {
            let output = &self.checked.outputs[place];
            match self.receiver(output.call) {
                Some(memory) => steps.extend(self.comparisons(output, Expr::get(memory), None)),
                None => {
                    let (start, pitches) = self.mapping(self.checked.calls[output.call].made[0]);
                    steps.push(in_mapping(self.comparisons(output, start, pitches)));
                }
            }
        }
    }

    fn comparisons(
        &mut self,
        output: &Output,
        memory: Expr,
        pitches: Option<[Expr; 2]>,
    ) -> Vec<Step> {
        let call = &self.checked.calls[output.call];
        let host = self.checked.facts[output.call].host.expect("an output has its rows");
        let has_gaps = pitches.is_some() || host.has_gaps();
        let [row_pitch, slice_pitch] =
            pitches.unwrap_or([host.row_pitch, host.slice_pitch].map(Expr::from));
        let start = memory.byte_offset(host.start);
        let mut steps = Vec::new();
        for piece in &output.pieces {
            let (row, column) =
                (piece.bytes.start / host.row_bytes, piece.bytes.start % host.row_bytes);
            let offset = (row_pitch.clone().with(Operator::Times, row % host.rows))
                .with(Operator::Plus, slice_pitch.clone().with(Operator::Times, row / host.rows))
                .with(Operator::Plus, column);
            let bytes = piece.bytes.end - piece.bytes.start;
            let (expected, period) = match &self.checked.facts[piece.input].input {
                Some(Input::Repeated(pattern)) => {
                    let (before, from) =
                        pattern.split_at(piece.input_offset as usize % pattern.len());
                    (Expr::Bytes([from, before].concat().into()), pattern.len() as u64)
                }
                _ => (self.input(piece.input).byte_offset(piece.input_offset), bytes),
            };
            let what = Expr::text(format!("the data of {}", call.title()));
            let arguments = vec![
                start.clone().byte_offset(offset),
                expected,
                bytes.into(),
                period.into(),
                what,
            ];
            steps.push(Step::Intrinsic(Intrinsic::Same, arguments, None));
        }
        self.code.transferred_outputs += u64::from(!steps.is_empty() && !output.is_from_kernel);
        if let Some(digest) =
            call.output.filter(|_| output.is_from_kernel && self.comparing >= Comparing::Kernels)
        {
            let is_alone = if self.can_convict(output) { self.is_alone() } else { Expr::Number(0) };
            let shape = match has_gaps {
                true => [
                    host.row_bytes.into(),
                    host.rows.into(),
                    row_pitch,
                    host.slices.into(),
                    slice_pitch,
                ],
                false => [host.bytes(), 1, 0, 1, 0].map(Expr::from),
            };
            let own = [(self.code.kernel_outputs.len() as u64).into(), is_alone, start];
            self.code.kernel_outputs.push(KernelOutput {
                number: call.number,
                call: call.call,
                digest,
            });
            steps.push(Step::Intrinsic(
                Intrinsic::Recognise,
                own.into_iter().chain(shape).collect(),
                None,
            ));
        }
        steps
    }
}
