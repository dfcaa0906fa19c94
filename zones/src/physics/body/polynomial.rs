//! A path in the plane as a polynomial in time.

use glam::DVec2;

/// The highest power of time.
pub(crate) const DEGREE: usize = 7;

/// Term `k` is in metres over seconds to the power `k`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Polynomial(pub [DVec2; DEGREE + 1]);

impl Polynomial {
    #[inline]
    pub(crate) fn position_m(&self, time_s: f64) -> DVec2 {
        self.0.iter().rev().fold(DVec2::ZERO, |sum, &term| sum * time_s + term)
    }

    /// How much the velocity has changed by `time_s`.
    #[inline]
    pub(crate) fn gain_m_s(&self, time_s: f64) -> DVec2 {
        (2..=DEGREE).rev().fold(DVec2::ZERO, |sum, k| (sum + self.0[k] * k as f64) * time_s)
    }

    #[inline]
    pub(crate) fn acceleration_m_s2(&self, time_s: f64) -> DVec2 {
        (2..=DEGREE).rev().fold(DVec2::ZERO, |sum, k| sum * time_s + self.0[k] * (k * (k - 1)) as f64)
    }

    /// The same path with its time counted from `time_s`: a Taylor shift, by Horner's rule.
    #[inline]
    pub(crate) fn shifted(mut self, time_s: f64) -> Self {
        for done in 0..DEGREE {
            for k in (done..DEGREE).rev() {
                self.0[k] += self.0[k + 1] * time_s;
            }
        }
        self
    }

    /// A distance from the origin that it stays within for `span_s`. A curve lies in the convex hull of its
    /// Bézier points, which is far tighter than the sum of its terms.
    #[inline]
    pub(crate) fn bound_m(&self, span_s: f64) -> f64 {
        const BINOMIALS: [f64; DEGREE + 1] = [1.0, 7.0, 21.0, 35.0, 35.0, 21.0, 7.0, 1.0];
        let (mut points_m, mut power) = (self.0, 1.0);
        for (point_m, binomial) in points_m.iter_mut().zip(BINOMIALS) {
            *point_m *= power / binomial;
            power *= span_s;
        }
        for done in 1..=DEGREE {
            for k in (done..=DEGREE).rev() {
                points_m[k] += points_m[k - 1];
            }
        }
        points_m.iter().map(|it| it.length_squared()).fold(0.0, f64::max).sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wiggle() -> Polynomial {
        Polynomial(std::array::from_fn(|k| DVec2::new(3.0 - k as f64, (k * k % 5) as f64 - 2.0)))
    }

    #[test]
    fn a_shifted_path_is_the_same_path() {
        let (path, later) = (wiggle(), wiggle().shifted(0.75));
        assert!(later.position_m(0.5).distance(path.position_m(1.25)) < 1e-12);
        assert!(later.0[1].distance(path.0[1] + path.gain_m_s(0.75)) < 1e-12);
        assert!((2.0 * later.0[2]).distance(path.acceleration_m_s2(0.75)) < 1e-12);
    }

    #[test]
    fn its_bound_holds_and_is_near_the_truth() {
        for span_s in [0.01, 0.9, 3.0] {
            let distances_m =
                (0..=100).map(|at| wiggle().position_m(span_s * f64::from(at) / 100.0).length());
            let ratio = wiggle().bound_m(span_s) / distances_m.fold(0.0, f64::max);
            assert!((1.0 - 1e-12..1.5).contains(&ratio), "{ratio} over {span_s} s");
        }
    }
}
