//! The calls of `libspantrace.so`, which `spantrace.h` describes.
use std::os::raw::{c_char, c_void};

pub const ROOT: u64 = 0;
pub const HERE: u64 = 1;
/// Set in each task that is opened by a key.
pub const KEYED: u64 = 1 << 63;

extern "C" {
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

#[derive(Clone, Copy, Debug)]
pub struct Library {
    pub open_as: unsafe extern "C" fn(u64, *const c_char, u64) -> u64,
    pub label: unsafe extern "C" fn(u64, *const c_char),
    pub enter: extern "C" fn(u64),
    pub leave: extern "C" fn(u64),
    pub close: extern "C" fn(u64),
    pause_thread: extern "C" fn(),
    resume_thread: extern "C" fn(),
}

/// # Safety
/// `name` ends with NUL, and `F` is the type of the function of that name.
unsafe fn function<F>(name: &str) -> Option<F> {
    let address = dlsym(std::ptr::null_mut(), name.as_ptr().cast());
    (!address.is_null()).then(|| std::mem::transmute_copy(&address))
}

impl Library {
    /// `None` if it is not loaded, or is of a release without tasks.
    pub fn find() -> Option<Self> {
        // SAFETY: the fields have the types that the header gives.
        unsafe {
            Some(Self {
                open_as: function("spantrace_task_open_as\0")?,
                label: function("spantrace_task_label\0")?,
                enter: function("spantrace_task_enter\0")?,
                leave: function("spantrace_task_leave\0")?,
                close: function("spantrace_task_close\0")?,
                pause_thread: function("spantrace_pause_thread\0")?,
                resume_thread: function("spantrace_resume_thread\0")?,
            })
        }
    }

    /// What the thread allocates is left out of the trace until the result is dropped.
    #[inline]
    pub fn pause(&self) -> Pause {
        (self.pause_thread)();
        Pause(self.resume_thread)
    }
}

pub struct Pause(extern "C" fn());

impl Drop for Pause {
    #[inline]
    fn drop(&mut self) {
        (self.0)();
    }
}
