//! Tasks whose wait is known, for the tests: `usleep` moves their clock. Each is parked on one
//! worker, and may resume on another.
use std::future::Future;
use std::sync::{mpsc, Arc};
use tokio::sync::Semaphore;
use tracing::instrument;

const TASKS: usize = 100;

extern "C" {
    fn usleep(microseconds: u32) -> i32;
}

#[instrument(skip_all)]
async fn wait(gate: Arc<Semaphore>) -> usize {
    let scratch = vec![1u8; 1000];
    gate.acquire().await.expect("the gate stays").forget();
    scratch.iter().map(|&byte| usize::from(byte)).sum()
}

#[tokio::main(worker_threads = 4)]
async fn main() {
    spantrace::init();
    let (gate, (polled, polls)) = (Arc::new(Semaphore::new(0)), mpsc::sync_channel(2 * TASKS));
    let spawn = |_| {
        let (mut task, polled) = (Box::pin(wait(gate.clone())), polled.clone());
        tokio::spawn(tokio::macros::support::poll_fn(move |context| {
            let state = task.as_mut().poll(context);
            polled.send(()).expect("main listens");
            state
        }))
    };
    let tasks: Vec<_> = (0..TASKS).map(spawn).collect();
    polls.iter().take(TASKS).for_each(drop);
    // SAFETY: it takes any number.
    unsafe { usleep(30_000) };
    gate.add_permits(TASKS);
    for task in tasks {
        assert_eq!(task.await.expect("no task panics"), 1000);
    }
}
