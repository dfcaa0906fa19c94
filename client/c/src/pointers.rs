//! The caller's memory. Each pointer is checked for all that can be checked: null, alignment and length.
//!
//! The caller of each `unsafe` function here vouches for the rest: that it points at as much as it is said to, which nothing else
//! changes until the exported function returns.

use std::ffi::{CStr, c_char};

use crate::StigmaResult;
use crate::result::{Failure, Outcome, bad_argument};

fn check<T>(name: &str, pointer: *const T, count: usize) -> Outcome {
    match () {
        () if pointer.is_null() => Err(bad_argument(format!("`{name}` is null"))),
        () if !pointer.is_aligned() => Err(bad_argument(format!("`{name}` is not aligned"))),
        () if count > isize::MAX as usize / size_of::<T>() => {
            Err(bad_argument(format!("`{name}` cannot have {count} items")))
        }
        () => Ok(()),
    }
}

/// It may be null if it is empty. A count over `count_max` is refused before anything is read.
pub(crate) unsafe fn slice<'a, T>(
    name: &str,
    items: *const T,
    count: usize,
    count_max: usize,
) -> Outcome<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    if count > count_max {
        return Err(bad_argument(format!(
            "the length of `{name}` is {count}, and may be at most {count_max}"
        )));
    }
    check(name, items, count)?;
    // SAFETY: as the module says.
    Ok(unsafe { std::slice::from_raw_parts(items, count) })
}

pub(crate) unsafe fn read<T: Copy>(name: &str, item: *const T) -> Outcome<T> {
    // SAFETY: as the module says.
    check(name, item, 1).map(|()| unsafe { item.read() })
}

pub(crate) unsafe fn text<'a>(name: &str, text: *const c_char) -> Outcome<&'a str> {
    check(name, text, 1)?;
    // SAFETY: as the module says.
    unsafe { CStr::from_ptr(text) }.to_str().map_err(|_| bad_argument(format!("`{name}` is not UTF-8")))
}

pub(crate) unsafe fn optional_text<'a>(name: &str, maybe: *const c_char) -> Outcome<Option<&'a str>> {
    // SAFETY: as the module says.
    (!maybe.is_null()).then(|| unsafe { text(name, maybe) }).transpose()
}

/// A place for one result. It is made before the work, so that a bad pointer changes nothing.
pub(crate) struct Out<T>(*mut T);

impl<T> Out<T> {
    pub(crate) unsafe fn new(name: &str, place: *mut T) -> Outcome<Self> {
        check(name, place, 1).map(|()| Self(place))
    }

    pub(crate) fn set(&self, value: T) {
        // SAFETY: `new` has checked it, and its caller vouched for it.
        unsafe { self.0.write(value) }
    }
}

/// A place for a list.
pub(crate) struct OutList<T> {
    items: *mut T,
    capacity: usize,
    count: Option<Out<usize>>,
}

impl<T> OutList<T> {
    pub(crate) unsafe fn new(items: *mut T, capacity: usize, count: *mut usize) -> Outcome<Self> {
        // SAFETY: as the module says.
        Self::with_count(items, capacity, Some(unsafe { Out::new("count", count) }?))
    }

    fn with_count(items: *mut T, capacity: usize, count: Option<Out<usize>>) -> Outcome<Self> {
        if capacity > 0 {
            check("out", items, capacity)?;
        }
        Ok(Self { items, capacity, count })
    }

    pub(crate) fn set(self, values: impl ExactSizeIterator<Item = T>) -> Outcome {
        self.count.iter().for_each(|count| count.set(values.len()));
        if values.len() > self.capacity {
            let why = format!("`out` has room for {}, and needs room for {}", self.capacity, values.len());
            return Err(Failure(StigmaResult::TooSmall, why));
        }
        // SAFETY: the constructor has checked the array, and its caller vouched for the capacity.
        (0..self.capacity).zip(values).for_each(|(at, value)| unsafe { self.items.add(at).write(value) });
        Ok(())
    }
}

/// A place for text.
pub(crate) struct OutText {
    bytes: OutList<u8>,
    length: Option<Out<usize>>,
}

impl OutText {
    pub(crate) unsafe fn new(out: *mut c_char, capacity: usize, length: *mut usize) -> Outcome<Self> {
        // SAFETY: as the module says.
        let length = (!length.is_null()).then(|| unsafe { Out::new("length", length) }).transpose()?;
        Ok(Self { bytes: OutList::with_count(out.cast(), capacity, None)?, length })
    }

    pub(crate) fn set(self, text: &str) -> Outcome {
        self.length.iter().for_each(|length| length.set(text.len()));
        self.bytes.set([text.as_bytes(), &[0]].concat().into_iter())
    }
}
