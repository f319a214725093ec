//! Twenty requests on four workers. Each waits 30 ms for a query, which returns 1,000 bytes, and
//! renders a page with 50,000 bytes of scratch memory that it holds across another wait.
use std::time::Duration;
use tokio::time::sleep;
use tracing::instrument;

#[instrument]
async fn query(table: &str) -> Vec<u8> {
    sleep(Duration::from_millis(30)).await;
    vec![1; 1000]
}

#[instrument(skip_all)]
async fn render(rows: &[u8]) -> usize {
    let scratch = rows.repeat(50);
    sleep(Duration::from_millis(5)).await;
    scratch.iter().map(|&byte| usize::from(byte)).sum()
}

#[instrument]
async fn request(user: u32) -> usize {
    render(&query("orders").await).await
}

#[tokio::main(worker_threads = 4)]
async fn main() {
    spantrace::init();
    let requests: Vec<_> = (0..20).map(|user| tokio::spawn(request(user))).collect();
    let mut sent = 0;
    for request in requests {
        sent += request.await.expect("no request panics");
    }
    println!("{} bytes sent", sent);
}
