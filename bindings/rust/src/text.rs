//! A C string on the stack, so that names and labels take no allocation.
use std::fmt;
use std::mem::MaybeUninit;
use std::os::raw::c_char;
use std::ptr;

const CAPACITY: usize = 1024;
const CUT_MARK: &str = "…";

/// Apart from [`Text`], or the compiler would clear it along with the length.
pub type Buffer = [MaybeUninit<u8>; CAPACITY + CUT_MARK.len() + 1];
pub const UNSET: Buffer = [MaybeUninit::uninit(); CAPACITY + CUT_MARK.len() + 1];

pub struct Text<'a> {
    bytes: &'a mut Buffer,
    length: usize,
    is_cut: bool,
}

impl<'a> Text<'a> {
    #[inline]
    pub fn new(bytes: &'a mut Buffer) -> Self {
        bytes[0].write(0);
        Self {
            bytes,
            length: 0,
            is_cut: false,
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    #[inline]
    fn append(&mut self, text: &str) {
        let room = &mut self.bytes[self.length..self.length + text.len()];
        // SAFETY: `room` has the text's length, and is no part of it.
        unsafe { ptr::copy_nonoverlapping(text.as_ptr(), room.as_mut_ptr().cast(), text.len()) };
        self.length += text.len();
        self.bytes[self.length].write(0);
    }

    /// What does not fit is replaced by a mark. The text must have no NUL.
    #[inline(always)]
    pub fn push(&mut self, text: &str) {
        if self.length + text.len() <= CAPACITY && !self.is_cut {
            self.append(text);
        } else {
            self.cut(text);
        }
    }

    #[cold]
    fn cut(&mut self, text: &str) {
        if !self.is_cut {
            let end = (0..=CAPACITY - self.length).rfind(|&end| text.is_char_boundary(end));
            self.append(&text[..end.unwrap_or(0)]);
            self.append(CUT_MARK);
            self.is_cut = true;
        }
    }

    /// A NUL, which would hide the rest, becomes a space.
    #[inline]
    pub fn push_value(&mut self, text: &str) {
        if text.bytes().all(|byte| byte != 0) {
            return self.push(text);
        }
        for (index, part) in text.split('\0').enumerate() {
            self.push(if index == 0 { "" } else { " " });
            self.push(part);
        }
    }

    /// Several times faster than `write!`.
    #[inline]
    pub fn push_number(&mut self, mut number: u64) {
        let (mut digits, mut start) = ([0; 20], 20);
        while number > 0 || start == digits.len() {
            start -= 1;
            digits[start] = b'0' + (number % 10) as u8;
            number /= 10;
        }
        // SAFETY: digits are ASCII.
        self.push(unsafe { std::str::from_utf8_unchecked(&digits[start..]) });
    }

    #[inline]
    pub fn as_c_string(&self) -> *const c_char {
        self.bytes.as_ptr().cast()
    }
}

impl fmt::Write for Text<'_> {
    /// It never fails, since some implementations of `Debug` panic then.
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push_value(text);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::ffi::CStr;

    fn written(text: Text<'_>) -> String {
        // SAFETY: the text ends with NUL, and outlives the copy.
        let written = unsafe { CStr::from_ptr(text.as_c_string()) };
        written.to_str().unwrap().to_owned()
    }

    fn joined(parts: &[&str]) -> String {
        let mut buffer = UNSET;
        let mut text = Text::new(&mut buffer);
        parts.iter().for_each(|part| text.push_value(part));
        written(text)
    }

    #[test]
    fn a_nul_hides_nothing() {
        assert_eq!(joined(&["a\0b", "c"]), "a bc");
    }

    #[test]
    fn numbers_are_as_the_standard_library_writes_them() {
        for number in [0, 7, 10, 1234, u64::MAX] {
            let mut buffer = UNSET;
            let mut text = Text::new(&mut buffer);
            text.push_number(number);
            assert_eq!(written(text), number.to_string());
        }
    }

    #[test]
    fn a_long_text_is_cut_between_characters_and_marked_once() {
        let fitting = "x".repeat(CAPACITY - 1);
        assert_eq!(joined(&[&fitting, "y"]), fitting.clone() + "y");
        assert_eq!(joined(&[&fitting, "é", "", "z"]), fitting + "…");
    }
}
