//! cost registry|layer plain|fields COUNT: makes that many spans and enters each once, for the
//! benchmark. `registry` is the subscriber without the layer.
use tracing::info_span;
use tracing_subscriber::prelude::*;

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    if arguments[1] == "registry" {
        tracing_subscriber::registry().init();
    } else {
        spantrace::unseen(tracing_subscriber::registry().with(spantrace::layer())).init();
    }
    let has_fields = arguments[2] == "fields";
    let _outer = info_span!("connection").entered();
    for user in 0..arguments[3].parse::<u64>().expect("COUNT is a number") {
        let span = if has_fields {
            info_span!("request", user, path = "/orders")
        } else {
            info_span!("request")
        };
        span.in_scope(|| {});
    }
}
