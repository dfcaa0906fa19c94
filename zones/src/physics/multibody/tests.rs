//! The solver alone, with no zones or shapes.

use glam::DVec3;
use rand::{RngExt, SeedableRng};

use super::sparse::BlockMatrix;

#[test]
fn the_sparse_factor_solves_any_graph() {
    let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(1);
    for count in 2..40 {
        let mut vector = || DVec3::from([(); 3].map(|()| random.random_range(-1.0..1.0)));
        let parts: Vec<[DVec3; 2]> = (0..2 * count).map(|_| [vector(), vector()]).collect();
        let wanted: Vec<DVec3> = (0..count).map(|_| vector()).collect();
        let mut edge = |_| {
            let one = random.random_range(0..count);
            [one, (one + random.random_range(1..count)) % count]
        };
        let edges: Vec<[usize; 2]> = (0..2 * count).map(&mut edge).collect();

        let mut matrix = BlockMatrix::new(count, edges.iter().copied());
        matrix.reset(std::iter::repeat(DVec3::ONE));
        let mut product = wanted.clone();
        for (&[one, other], &parts) in edges.iter().zip(&parts) {
            matrix.add_outer([Some(one), Some(other)], parts, 1e4);
            let sum = 1e4 * (parts[0].dot(wanted[one]) + parts[1].dot(wanted[other]));
            product[one] += parts[0] * sum;
            product[other] += parts[1] * sum;
        }
        matrix.factor();
        matrix.solve(&mut product);
        assert!(
            product.iter().zip(&wanted).all(|(found, wanted)| found.distance(*wanted) < 1e-9),
            "{count} nodes"
        );
    }
}
