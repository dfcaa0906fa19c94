//! Whole powers that are the same on every platform. `powi` is not: an unoptimised build for Windows calls the system's `pow`.

pub(crate) trait Powers {
    fn squared(self) -> Self;
    fn cubed(self) -> Self;
}

impl Powers for f64 {
    #[inline]
    fn squared(self) -> Self {
        self * self
    }

    #[inline]
    fn cubed(self) -> Self {
        self * self * self
    }
}
