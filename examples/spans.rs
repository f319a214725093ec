//! rustc -g examples/spans.rs && LD_PRELOAD=build/libspantrace.so ./spans
use std::ffi::CString;
use std::os::raw::{c_char, c_void};

type Begin = extern "C" fn(*const c_char);
type End = extern "C" fn();

extern "C" {
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// The library's calls. Both are `None` when the program is not traced.
struct Tracer {
    begin: Option<Begin>,
    end: Option<End>,
}

/// Ends its span when it is dropped, also by a panic.
struct Span(Option<End>);

impl Tracer {
    fn find() -> Tracer {
        // SAFETY: the names end with NUL, and each symbol is null or has the type given here.
        unsafe {
            let symbol = |name: &str| dlsym(std::ptr::null_mut(), name.as_ptr().cast());
            Tracer {
                begin: std::mem::transmute::<*mut c_void, Option<Begin>>(symbol(
                    "spantrace_begin\0",
                )),
                end: std::mem::transmute::<*mut c_void, Option<End>>(symbol("spantrace_end\0")),
            }
        }
    }

    fn span(&self, name: &CString) -> Span {
        if let Some(begin) = self.begin {
            begin(name.as_ptr());
        }
        Span(self.end)
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        if let Some(end) = self.0 {
            end();
        }
    }
}

fn main() -> Result<(), std::ffi::NulError> {
    let tracer = Tracer::find();
    let (job, load) = (CString::new("job")?, CString::new("load")?);
    for _ in 0..3 {
        let _job = tracer.span(&job);
        let rows = {
            let _load = tracer.span(&load);
            vec!["x".repeat(100); 1000]
        };
        println!("{} rows", rows.len());
    }
    Ok(())
}
