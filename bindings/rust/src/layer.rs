//! A span's id is the key of its task, so the layer stores nothing and takes no lock.
use crate::library::{Library, HERE, KEYED, ROOT};
use crate::text::{Text, UNSET};
use std::fmt::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::Subscriber;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

/// Made by [`layer`](crate::layer()).
#[derive(Debug)]
pub struct TaskLayer {
    library: Library,
    /// Two subscribers in one process give the same ids.
    salt: u64,
}

impl TaskLayer {
    pub(crate) fn new(library: Library) -> Self {
        static LAYERS: AtomicU64 = AtomicU64::new(0);
        let number = LAYERS.fetch_add(1, Ordering::Relaxed);
        let salt = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Self { library, salt }
    }

    /// The registry counts the reuses of a place in an id's top 13 bits, and leaves the next one 0.
    /// Turned to the bottom, they make the differences between tasks short in the trace.
    #[inline]
    fn task(&self, id: &Id) -> u64 {
        (id.into_u64().rotate_left(13) ^ self.salt) | KEYED
    }

    #[inline]
    fn label(&self, task: u64, text: &Text<'_>) {
        if !text.is_empty() {
            // SAFETY: the library copies the text before it returns.
            unsafe { (self.library.label)(task, text.as_c_string()) };
        }
    }
}

struct Label<'a>(Text<'a>, &'a Library);

impl<'a> Label<'a> {
    #[inline(always)]
    fn name(&mut self, field: &Field) -> &mut Text<'a> {
        if !self.0.is_empty() {
            self.0.push(" ");
        }
        self.0.push(field.name());
        self.0.push("=");
        &mut self.0
    }
}

impl Visit for Label<'_> {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.name(field).push_value(value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.name(field).push_number(value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        let text = self.name(field);
        text.push(if value < 0 { "-" } else { "" });
        text.push_number(value.unsigned_abs());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let _pause = self.1.pause(); // the value may allocate to print itself
        let _ = write!(self.name(field), "{:?}", value);
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for TaskLayer {
    fn on_new_span(&self, span: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let parent = match span.parent() {
            // A filter of this layer may have left it out.
            Some(parent) => context.span(parent).map_or(HERE, |_| self.task(parent)),
            None if span.is_root() => ROOT,
            None => HERE,
        };
        // Both texts come first: reading bytes that were just written is slow.
        let (task, mut name, mut label) = (self.task(id), UNSET, UNSET);
        let mut name = Text::new(&mut name);
        let mut label = Label(Text::new(&mut label), &self.library);
        name.push(span.metadata().name());
        span.record(&mut label);
        // SAFETY: as in `label`.
        unsafe { (self.library.open_as)(task, name.as_c_string(), parent) };
        self.label(task, &label.0);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, _: Context<'_, S>) {
        let mut buffer = UNSET;
        let mut label = Label(Text::new(&mut buffer), &self.library);
        values.record(&mut label);
        self.label(self.task(id), &label.0);
    }

    fn on_enter(&self, id: &Id, _: Context<'_, S>) {
        (self.library.enter)(self.task(id));
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        (self.library.leave)(self.task(id));
    }

    fn on_close(&self, id: Id, _: Context<'_, S>) {
        (self.library.close)(self.task(&id));
    }
}
