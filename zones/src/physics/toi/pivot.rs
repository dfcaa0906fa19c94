//! Solves a mixed linear complementarity problem by block principal pivoting.

use rapier2d::na::{DMatrix, DVector};

const PIVOTS_MAX: usize = 24;

/// The impulses after which no point closes. Only a two-way point may pull.
pub(super) fn solve_by_pivoting(
    coupling: &DMatrix<f64>,
    closing_m_s: &DVector<f64>,
    fastest_m_s: f64,
    is_two_way: impl Fn(usize) -> bool,
) -> Option<DVector<f64>> {
    let (count, noise_m_s) = (closing_m_s.len(), 1e-6 * fastest_m_s);
    let mut pressing: Vec<usize> =
        (0..count).filter(|&at| is_two_way(at) || closing_m_s[at] >= -noise_m_s).collect();
    for _ in 0..PIVOTS_MAX {
        let pressed = coupling.select_rows(&pressing).select_columns(&pressing);
        let mut impulses_n_s = DVector::zeros(count);
        pressing
            .iter()
            .zip(&solve(pressed, &closing_m_s.select_rows(&pressing))?)
            .for_each(|(&at, &n_s)| impulses_n_s[at] = n_s);
        let before = pressing.len();
        pressing.retain(|&at| is_two_way(at) || impulses_n_s[at] * coupling[(at, at)] >= -noise_m_s);
        if pressing.len() < before {
            continue;
        }
        let left_m_s = |at: usize| closing_m_s[at] - coupling.column(at).dot(&impulses_n_s);
        let closing: Vec<usize> =
            (0..count).filter(|at| !pressing.contains(at) && left_m_s(*at) > noise_m_s).collect();
        if closing.is_empty() {
            return Some(impulses_n_s);
        }
        pressing.extend(closing);
    }
    None
}

/// The impulses that stop all these points.
fn solve(coupling: DMatrix<f64>, closing_m_s: &DVector<f64>) -> Option<DVector<f64>> {
    // Redundant points, as on two faces that lie flat on each other, would make the matrix singular, so it is
    // regularised.
    let mut softened = coupling.clone();
    softened.set_diagonal(&coupling.map_diagonal(|value| value * (1.0 + 1e-13) + 1e-100));
    let factors = softened.cholesky()?;
    let rough_n_s = factors.solve(closing_m_s);
    // Regularising leaves some closing, in proportion to the mass ratio. One round of iterative refinement
    // removes it.
    Some(factors.solve(&(closing_m_s - coupling * &rough_n_s)) + rough_n_s)
}
