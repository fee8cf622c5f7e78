//! [`Code`] as C, step by step.

use std::collections::BTreeSet;

use super::names::Identifiers;
use super::{Compiles, Helper, Run, Test, extension, text};
use crate::model::Call;
use crate::model::opencl::Role;
use crate::program::code::{
    Code, Expr, ImageShape, Intrinsic, Invocation, OnError, PLACES, Part, Place, Routine,
    RoutineId, RoutineKind, Step,
};
use crate::program::kernels::BuiltIn;

const WIDTH: usize = 116;

pub fn test(code: &Code, run: &Run) -> Test {
    let (mut members, mut functions) = (Identifiers::default(), Identifiers::default());
    let function = |routine: &Routine| match routine.kind {
        RoutineKind::Thread(_) => format!("thread_{}", routine.name),
        RoutineKind::Callback | RoutineKind::Notification(_) => {
            format!("callback_{}", routine.name)
        }
        RoutineKind::Action => format!("{}_object", routine.name),
    };
    let mut printer = Printer {
        code,
        run,
        variables: code.variables.iter().map(|variable| members.claim(&variable.name)).collect(),
        functions: code
            .routines
            .iter()
            .map(|routine| functions.claim(&function(routine)))
            .collect(),
        test: Test { loops: true, opencl: code.needs.opencl.max((1, 2)), ..Test::default() },
        models: BTreeSet::new(),
        extensions: BTreeSet::new(),
        statics: Vec::new(),
        keys: Vec::new(),
        in_cycle: false,
        uses_my: false,
        argument: "",
    };
    // An action may be used by any other routine, so those come first.
    let mut routines: Vec<_> = (0..code.routines.len()).collect();
    routines.sort_by_key(|&routine| code.routines[routine].kind != RoutineKind::Action);
    let mut bodies: Vec<_> = routines.into_iter().map(|routine| printer.routine(routine)).collect();
    let mut roles = Vec::new();
    for role in &code.roles {
        let name = if code.roles.len() == 1 {
            "stress".into()
        } else {
            functions.claim(&format!("role_{}", role.name))
        };
        bodies.push(printer.role(role, &name));
        roles.push(name);
    }
    if roles.len() > 1 {
        let (count, roles) = (roles.len(), roles.join(", "));
        bodies.push(format!(
            "static void *stress(void *number) {{\n    void *(*roles[])(void *) = {{{roles}}};\n    \
             return roles[(size_t)number % {count}](number);\n}}\n"
        ));
    }
    let set_up = printer.allocations(&code.shared) + &printer.steps(&code.shared.set_up, 1);
    let tear_down = printer.steps(&code.shared.tear_down, 1);
    let text = printer.declarations() + &bodies.join("\n");
    let version_check = code.needs.command_buffers.map(extension::version_check);
    printer.test.helpers.extend(version_check.as_ref().map(|_| Helper::CommandBuffers));
    let (version_check, keys) = (version_check.unwrap_or_default(), printer.keys.concat());
    let set_up = format!("    pick_device();\n{version_check}{keys}{set_up}");
    Test {
        text,
        set_up,
        tear_down,
        noise_words: code.fresh_bytes / 4 + PLACES as u64,
        ..printer.test
    }
}

struct Printer<'a> {
    code: &'a Code,
    run: &'a Run,
    variables: Vec<String>,
    functions: Vec<String>,
    test: Test,
    models: BTreeSet<BuiltIn>,
    extensions: BTreeSet<Call>,
    /// Declarations that the steps need.
    statics: Vec<String>,
    /// Lines of `main` that make thread-local keys.
    keys: Vec<String>,
    in_cycle: bool,
    uses_my: bool,
    /// What the current routine calls its argument.
    argument: &'static str,
}

impl Printer<'_> {
    fn need(&mut self, helpers: &[Helper]) {
        self.test.helpers.extend(helpers);
    }

    fn declarations(&self) -> String {
        let mut lines = Vec::from_iter(self.models.iter().map(|model| model.c_model().to_string()));
        for (number, source) in self.code.sources.iter().enumerate() {
            lines.push(format!(
                "static const char *source{number} =\n{};",
                text::program(&source.to_string_lossy())
            ));
        }
        lines.extend(self.extensions.iter().copied().map(extension::call_macro));
        lines.extend(self.statics.iter().cloned());
        lines.extend(
            self.members(true).map(|members| format!("static struct {{{members}}} shared;")),
        );
        lines.extend(
            self.members(false)
                .map(|members| format!("struct variables {{{members}}}; /* each thread's own */")),
        );
        lines.into_iter().map(|line| line + "\n").collect()
    }

    /// The fields of a struct, those of one type together. `None` if there are none.
    fn members(&self, shared: bool) -> Option<String> {
        let mut by_type: Vec<(&str, Vec<String>)> = Vec::new();
        for (variable, name) in self.code.variables.iter().zip(&self.variables) {
            if variable.shared != shared {
                continue;
            }
            let base = variable.c_type.trim_end_matches([' ', '*']);
            let star = if base == variable.c_type { "" } else { "*" };
            let field = format!(
                "{star}{name}{}",
                variable.length.map(|length| format!("[{length}]")).unwrap_or_default()
            );
            match by_type
                .iter_mut()
                .rfind(|(known, fields)| *known == base && fields.join(", ").len() < WIDTH - 40)
            {
                Some((_, fields)) => fields.push(field),
                None => by_type.push((base, vec![field])),
            }
        }
        let mut lines: Vec<String> = Vec::new();
        for (base, fields) in by_type {
            let group = format!("{base} {};", fields.join(", "));
            match lines.last_mut() {
                Some(line) if line.len() + group.len() < WIDTH - 20 => {
                    *line += &format!(" {group}")
                }
                _ => lines.push(group),
            }
        }
        (!lines.is_empty()).then(|| format!(" {} ", lines.join("\n    ")))
    }

    fn routine(&mut self, id: RoutineId) -> String {
        let (routine, name) = (&self.code.routines[id], self.functions[id].clone());
        (self.uses_my, self.in_cycle) = (false, true);
        self.argument = if routine.kind == RoutineKind::Action { "object" } else { "state" };
        let mut steps = self.steps(&routine.steps, 1);
        self.in_cycle = false;
        let is_callback =
            matches!(routine.kind, RoutineKind::Callback | RoutineKind::Notification(_));
        if is_callback && self.run.global_lock {
            steps = format!("    in_callback++;\n{steps}    in_callback--;\n");
        }
        let my = if self.uses_my { "    struct variables *my = data;\n" } else { "" };
        match routine.kind {
            RoutineKind::Thread(_) => {
                format!("static void *{name}(void *data) {{\n{my}{steps}    return NULL;\n}}\n")
            }
            RoutineKind::Callback => {
                format!(
                    "static void CL_CALLBACK {name}(cl_event event, cl_int state, void *data) {{\n{my}{steps}}}\n"
                )
            }
            RoutineKind::Notification(c_type) => {
                format!(
                    "static void CL_CALLBACK {name}({c_type} object, void *data) {{\n{my}{steps}}}\n"
                )
            }
            RoutineKind::Action => format!("static void {name}(void *object) {{\n{steps}}}\n"),
        }
    }

    fn role(&mut self, role: &Part, name: &str) -> String {
        self.uses_my = false;
        let set_up = self.allocations(role) + &self.steps(&role.set_up, 1);
        self.in_cycle = true;
        let cycle = self.steps(&role.cycle, 2) + &self.steps(&role.check, 2);
        self.in_cycle = false;
        let tear_down = self.steps(&role.tear_down, 1);
        let my =
            if self.uses_my { "    struct variables *my = allocate(sizeof *my);\n" } else { "" };
        if self.uses_my {
            self.need(&[Helper::Allocate]);
        }
        let cycles = match role.first_run_cycles {
            0 => "0; ".into(),
            lone => format!("-{lone}; cycle < 0 || "),
        };
        format!(
            "static void *{name}(void *number) {{\n{my}{set_up}    for (long cycle = {cycles}next_cycle(cycle); cycle++) {{\n\
             {cycle}    }}\n{tear_down}    return NULL;\n}}\n"
        )
    }

    fn allocations(&mut self, part: &Part) -> String {
        let mut lines = String::new();
        for &(variable, bytes) in &part.memory {
            self.need(&[Helper::Allocate]);
            if self.run.margins {
                self.need(&[Helper::Margins]);
            }
            let place = self.place(&variable.into());
            lines += &match self.run.margins {
                true => format!(
                    "    {place} = between_margins(allocate({bytes} + 2 * MARGIN), {bytes});\n"
                ),
                false => format!("    {place} = allocate({bytes});\n"),
            };
        }
        lines
    }

    fn steps(&mut self, steps: &[Step], depth: usize) -> String {
        let indent = "    ".repeat(depth);
        let lines = steps.iter().filter_map(|step| self.step(step, depth));
        lines.map(|line| format!("{indent}{line}\n")).collect()
    }

    fn with_body(&mut self, head: String, body: &[Step], depth: usize) -> String {
        let body = self.steps(body, depth + 1);
        if body.lines().count() == 1 && !body.trim_start().starts_with("if") {
            return format!("{head} {}", body.trim());
        }
        format!("{head} {{\n{body}{}}}", "    ".repeat(depth))
    }

    fn step(&mut self, step: &Step, depth: usize) -> Option<String> {
        Some(match step {
            Step::Call(invocation) => self.invocation(invocation),
            Step::Intrinsic(intrinsic, arguments, result) => {
                let result = self.assignment(result.as_ref());
                format!("{result}{};", self.intrinsic(*intrinsic, arguments))
            }
            Step::Set(place, value) => format!("{} = {};", self.place(place), self.expr(value)),
            Step::Repeat { counter, count, body } => {
                let (i, count) = (self.place(&(*counter).into()), self.expr(count));
                self.with_body(format!("for ({i} = 0; {i} < {count}; {i}++)"), body, depth)
            }
            Step::If(condition, body) => {
                let head = format!("if ({})", self.expr(condition));
                self.with_body(head, body, depth)
            }
            Step::Mapped(_, body) => Some(self.steps(body, depth).trim().to_string())
                .filter(|lines| !lines.is_empty())?,
            Step::Break => "break;".into(),
            Step::Wrong { message, status, .. } => {
                let message = message.replace('%', "%%");
                match status {
                    Some(status) => {
                        format!("FAIL({}, {});", text::string(message + ": %d"), self.expr(status))
                    }
                    None => format!("FAIL({});", text::string(message)),
                }
            }
            Step::Skip(reason) => format!("QUIT(2, {});", text::string(reason)),
            Step::Start(routine, thread) => {
                format!(
                    "START(&{}, {}, my);",
                    self.place(&(*thread).into()),
                    self.functions[*routine]
                )
            }
            Step::Join(_, thread) => {
                format!("pthread_join({}, NULL);", self.place(&(*thread).into()))
            }
            Step::AtExit(routine, object) => {
                let action = self.functions[*routine].clone();
                self.statics.push(format!("static pthread_key_t {action}_key;"));
                self.keys.push(format!("    pthread_key_create(&{action}_key, {action});\n"));
                format!("pthread_setspecific({action}_key, {});", self.expr(object))
            }
            Step::Together(routine, mine, theirs) => {
                let action = self.functions[*routine].clone();
                self.need(&[Helper::Together]);
                self.statics.push(format!("static struct offer *_Atomic {action}_offer;"));
                format!(
                    "together(&{action}_offer, {action}, {}, {});",
                    self.expr(mine),
                    self.expr(theirs)
                )
            }
            Step::CheckEnds(variable) if self.run.margins => {
                self.need(&[Helper::Margins]);
                let all =
                    self.code.roles.iter().chain([&self.code.shared]).flat_map(|part| &part.memory);
                let (_, bytes) = all.into_iter().find(|(own, _)| own == variable)?;
                format!("check_margins({}, {bytes});", self.place(&(*variable).into()))
            }
            Step::CheckEnds(_)
            | Step::UsersKernel
            | Step::Time(_)
            | Step::Enqueued
            | Step::Stamps(..) => return None,
        })
    }

    fn assignment(&mut self, place: Option<&Place>) -> String {
        place.map(|place| self.place(place) + " = ").unwrap_or_default()
    }

    fn invocation(
        &mut self,
        Invocation { call, arguments, result, on_error, .. }: &Invocation,
    ) -> String {
        match call {
            _ if call.compiles() && self.in_cycle => self.test.compiles = Compiles::Always,
            _ if call.compiles() && self.test.compiles == Compiles::Never => {
                self.test.compiles = Compiles::UntilWarm
            }
            Call::clCreateImage2D => self.need(&[Helper::OldImages]),
            _ if call.is_of_extension() => _ = self.extensions.insert(*call),
            _ => {}
        }
        let (result, arguments) = (self.assignment(result.as_ref()), self.list(arguments));
        let mut unchecked = |more: &str| {
            self.need(&[Helper::Unchecked]);
            format!("UNCHECKED({result}{call}({arguments}{more}))")
        };
        let line = match (call.signature().result, call.takes_status(), on_error) {
            (Role::Svm, ..) => {
                let made = result.trim_end_matches(" = ");
                format!("if ({}, !{made}) QUIT(2, \"{call} refused\");", unchecked(""))
            }
            (Role::Void | Role::Word, ..) | (_, false, OnError::Ignore) => unchecked("") + ";",
            (_, true, OnError::Ignore) => unchecked(", &(cl_int){0}") + ";",
            (_, true, _) => format!("{result}NEW({call}({arguments}, &status));"),
            (_, false, _) => format!("CL({call}({arguments}));"),
        };
        let OnError::MayRefuseKernel(refusal) = *on_error else { return line };
        let refusal = text::string(self.code.kernel_refusals[refusal].as_bytes());
        self.need(&[Helper::KernelFile]);
        format!("OWN({}, {refusal});", line.trim_end_matches(';'))
    }

    fn intrinsic(&mut self, intrinsic: Intrinsic, arguments: &[Expr]) -> String {
        let (name, needs): (_, &[Helper]) = match (intrinsic, arguments) {
            // A plain program watches for nothing.
            (Intrinsic::AwaitCallback, _) if !self.run.is_plain => {
                ("await_callback", &[Helper::AwaitCallback])
            }
            (Intrinsic::Sleep, [time]) if !self.run.is_plain => {
                return format!("usleep({}), call_returned = 1", self.expr(time));
            }
            (Intrinsic::Signal, [Expr::Address(flag)]) => {
                return format!("{} = 1", self.place(flag));
            }
            (
                Intrinsic::Await | Intrinsic::AwaitCallback | Intrinsic::AwaitSignal,
                [Expr::Address(flag), ..],
            ) => {
                return format!("while (!{}) sched_yield()", self.place(flag));
            }
            (Intrinsic::Called, [Expr::Address(count), name]) => {
                let counts = if self.run.is_plain { "" } else { "callbacks_run++; " };
                return format!(
                    "{counts}if ({}++) FAIL(\"the callback `%s` ran twice\", {})",
                    self.place(count),
                    self.expr(name)
                );
            }
            (Intrinsic::Lend, [data, bytes, padding]) => {
                self.need(&[Helper::Lend, Helper::Allocate]);
                let (data, bytes) = (self.expr(data), self.expr(bytes));
                return match self.expr(padding).as_str() {
                    "0" => format!("lend({data}, {bytes})"),
                    padding => format!(
                        "lend(memcpy(allocate({bytes} + {padding}), {data}, {bytes}), {bytes} + {padding})"
                    ),
                };
            }
            (Intrinsic::Recognise, _) => unreachable!("C compares no output of a recorded kernel"),
            (Intrinsic::Leave, [side]) => return format!("balance -= {}", self.expr(side)),
            (
                Intrinsic::Await
                | Intrinsic::AwaitCallback
                | Intrinsic::Called
                | Intrinsic::Leave
                | Intrinsic::Signal
                | Intrinsic::AwaitSignal,
                _,
            ) => {
                unreachable!("the compiler gives {intrinsic:?} other arguments")
            }
            (Intrinsic::Follow(built_in), _) => {
                self.models.insert(built_in);
                return format!("model_{built_in}({})", self.list(arguments));
            }
            (Intrinsic::Lend, _) => ("lend", &[Helper::Lend, Helper::Allocate]),
            (Intrinsic::Fresh, _) => ("fresh", &[Helper::Fresh, Helper::Noise, Helper::Allocate]),
            (Intrinsic::Same, _) => ("same", &[Helper::Same]),
            (Intrinsic::Copy, _) => ("memcpy", &[]),
            (Intrinsic::Fill, _) => ("fill", &[Helper::Fill]),
            (Intrinsic::Compare, _) => ("compare", &[Helper::Compare]),
            (Intrinsic::Digest, _) => ("digest", &[Helper::FirstRun]),
            (Intrinsic::Recall, _) => ("recall", &[Helper::FirstRun]),
            (Intrinsic::CountUntil, _) => ("count_until", &[Helper::Turns]),
            (Intrinsic::Sleep, _) => ("usleep", &[]),
            (Intrinsic::Enter, _) => ("enter", &[Helper::Exclusion]),
            (Intrinsic::LimitMemory, _) => ("limit_memory", &[Helper::LimitMemory]),
        };
        self.need(needs);
        format!("{name}({})", self.list(arguments))
    }

    fn place(&mut self, Place { variable, index }: &Place) -> String {
        let shared = self.code.variables[*variable].shared;
        self.uses_my |= !shared;
        let index =
            index.as_ref().map(|index| format!("[{}]", self.expr(index))).unwrap_or_default();
        format!("{}{}{index}", if shared { "shared." } else { "my->" }, self.variables[*variable])
    }

    fn list(&mut self, exprs: &[Expr]) -> String {
        exprs.iter().map(|expr| self.expr(expr)).collect::<Vec<_>>().join(", ")
    }

    fn operand(&mut self, expr: &Expr) -> String {
        match expr {
            Expr::Binary(..) | Expr::Offset(..) | Expr::ByteOffset(..) => {
                format!("({})", self.expr(expr))
            }
            _ => self.expr(expr),
        }
    }

    fn shape(&mut self, ImageShape { image_type, sizes, parent }: &ImageShape) -> String {
        let given = sizes.iter().rposition(|&size| size != 0).map_or(0, |last| last + 1);
        let mut fields = vec![self.expr(image_type)];
        fields.extend(sizes[..given].iter().map(u64::to_string));
        fields.extend(parent.iter().map(|parent| format!(".buffer = {}", self.expr(parent))));
        format!("&(cl_image_desc){{{}}}", fields.join(", "))
    }

    fn expr(&mut self, expr: &Expr) -> String {
        match expr {
            Expr::Number(number) => number.to_string(),
            Expr::Named(name, _) => name.clone(),
            Expr::Get(place) => self.place(place),
            Expr::Status(variable) => self.place(&(*variable).into()),
            Expr::Address(place) => format!("&{}", self.place(place)),
            Expr::Binary(left, operator, right) => {
                format!("{} {operator} {}", self.operand(left), self.operand(right))
            }
            Expr::Pick(values, index) => {
                let values: Vec<_> = values.iter().map(u64::to_string).collect();
                format!("(size_t[]){{{}}}[{}]", values.join(", "), self.expr(index))
            }
            Expr::Offset(pointer, words) => {
                format!("{} + {}", self.expr(pointer), self.operand(words))
            }
            Expr::ByteOffset(pointer, bytes) => {
                format!("(char *){} + {}", self.operand(pointer), self.operand(bytes))
            }
            Expr::Bytes(bytes) => text::string(bytes),
            Expr::Noise => {
                self.need(&[Helper::Noise, Helper::Allocate]);
                "noise".into()
            }
            Expr::Load(pointer) => format!("*{}", self.operand(pointer)),
            Expr::List(_, items) if items[..] == [Expr::Device] => "&device".into(),
            Expr::List(c_type, items) | Expr::Uints(c_type, items) => {
                let is_struct = ["cl_buffer_region", "cl_image_format"].contains(c_type);
                let items = self.list(items);
                if is_struct {
                    format!("&({c_type}){{{items}}}")
                } else {
                    format!("({c_type}[]){{{items}}}")
                }
            }
            Expr::Shape(shape) => self.shape(shape),
            Expr::Float(bits) => format!("&(cl_float){{{:e}f}}", f32::from_bits(*bits)),
            Expr::Text(text) => text::string(text.as_bytes()),
            Expr::Source(number) => format!("&source{number}"),
            Expr::Platform => "(cl_context_properties)platform".into(),
            Expr::Device => "device".into(),
            Expr::Thread => "(size_t)number".into(),
            Expr::Argument => self.argument.into(),
            Expr::Callback(routine) => self.functions[*routine].clone(),
            Expr::CallbackData(_) => "my".into(),
            Expr::NativeAdd => {
                self.need(&[Helper::NativeAdd]);
                "native_add".into()
            }
            Expr::FreeLent => "free_lent".into(),
        }
    }
}
