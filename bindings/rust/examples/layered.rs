//! The layer in a subscriber of the program's own, with a filter. Only `work` allocates: 100 bytes.
use tracing::{debug_span, field, info_span};
use tracing_subscriber::{filter::LevelFilter, prelude::*};

struct Wordy;

impl std::fmt::Debug for Wordy {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&"ab".repeat(2))
    }
}

fn main() {
    let tasks = spantrace::layer().with_filter(LevelFilter::INFO);
    spantrace::unseen(tracing_subscriber::registry().with(tasks)).init();

    let job = info_span!("job", kind = "copy", value = ?Wordy, rows = field::Empty).entered();
    job.record("rows", -3);
    let filtered = debug_span!("filtered").entered();
    let work = info_span!("work").entered();
    let block = [1u8].repeat(100);
    drop(info_span!(parent: &*job, "sibling"));
    drop(info_span!(parent: None, "detached"));
    drop((filtered, work, job)); // not the reverse of the order in which they were entered
    println!(
        "{} bytes",
        block.iter().map(|&byte| u32::from(byte)).sum::<u32>()
    );
}
