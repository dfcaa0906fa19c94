//! How a failure reaches C.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use stigma_client::Error;

/// How a call went.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StigmaResult {
    /// It did what was asked.
    Ok,
    /// An argument is null, out of range, not UTF-8, or not of the game's type; or there is no such client.
    BadArgument,
    /// The caller's array is too small. The count says what it needs.
    TooSmall,
    /// There is no such body, component or orbit.
    NotFound,
    /// The client has yet to learn the game's types. It has by the time that it plays.
    NotJoined,
    /// Too many messages are waiting for the server. Try again later.
    Busy,
    /// The join has failed, or the stay has ended.
    Ended,
    /// The system refused a thread, or the server sent a value that does not fit its own schema.
    Failed,
    /// The library has a bug. Leave this client.
    Panicked,
}

pub(crate) struct Failure(pub(crate) StigmaResult, pub(crate) String);

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

pub(crate) fn bad_argument(why: impl ToString) -> Failure {
    Failure(StigmaResult::BadArgument, why.to_string())
}

pub(crate) fn not_found(why: String) -> Failure {
    Failure(StigmaResult::NotFound, why)
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let result = match error {
            Error::Unsendable(_) | Error::Unfit(_) => StigmaResult::BadArgument,
            Error::NoSchema => StigmaResult::NotJoined,
            Error::Busy => StigmaResult::Busy,
            Error::Start(_) => StigmaResult::Failed,
            _ => StigmaResult::Ended,
        };
        Self(result, error.to_string())
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Runs the body of an exported function.
pub(crate) fn guard(call: impl FnOnce() -> Outcome) -> StigmaResult {
    let outcome = catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| {
        let words =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Failure(StigmaResult::Panicked, format!("Stigma has panicked: {}", words.unwrap_or("no reason"))))
    });
    let Err(Failure(result, why)) = outcome else { return StigmaResult::Ok };
    // A thread that is ending has lost its locals, as when `atexit` calls.
    let _ = LAST_ERROR
        .try_with(|last| last.replace(CString::new(why.replace('\0', "\u{fffd}")).unwrap_or_default()));
    result
}

/// Why this thread's last failing call failed. It is never null, and lasts until the next one fails.
#[unsafe(no_mangle)]
pub extern "C" fn stigma_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}
