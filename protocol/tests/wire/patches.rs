//! Small changes to large components and to built shapes.

use super::*;

fn patch(old: &[u8], new: &[u8]) -> Option<Patch> {
    Patch::between(Subject::Node, 0, old, new)
}

#[test]
fn a_few_edits_anywhere_cost_a_few_bytes_each() {
    let mut random = Pcg64::seed_from_u64(1);
    for _ in 0..300 {
        let old: Vec<u8> = (0..random.random_range(400..5000)).map(|_| random.random()).collect();
        let (mut new, edits) = (old.clone(), random.random_range(0..6));
        for _ in 0..edits {
            let (at, removed) = (random.random_range(0..new.len() - 8), random.random_range(0..8));
            let added: Vec<u8> = (0..random.random_range(0..8)).map(|_| random.random()).collect();
            new.splice(at..at + removed, added);
        }
        let patch = patch(&old, &new).unwrap();
        assert!(encoded_bytes(&patch) <= 3 + 20 * edits, "{patch:?}");
        assert_eq!(patch.applied_to(&old), Ok(new));
    }
}

#[test]
fn any_two_values_give_a_right_patch_or_none() {
    let mut random = Pcg64::seed_from_u64(2);
    for _ in 0..2000 {
        let [old, new]: [Vec<u8>; 2] = [0; 2]
            .map(|_| (0..random.random_range(0..200)).map(|_| u8::from(random.random_bool(0.05))).collect());
        assert!(patch(&old, &new).is_none_or(|it| it.applied_to(&old) == Ok(new.clone())));
    }
    assert_eq!(patch(&[0; 100], &[1; 100]), None);
}

#[test]
fn a_patch_that_reaches_past_its_value_is_refused() {
    for [kept, removed] in [[3, 0], [1, 2], [u32::MAX; 2]] {
        let patch = Patch {
            subject: Subject::Node,
            component: 0,
            splices: vec![Splice { kept, removed, bytes: vec![] }],
        };
        assert!(patch.applied_to(&[1, 2]).is_err());
    }
}

#[test]
fn a_refit_has_only_the_parts_that_differ() {
    let part = |id, radius_mm| Part::new(PartId(id), Primitive::Circle { radius_mm }, I64Vec2::ZERO);
    let built = |parts: &[Part]| Appearance::new(Shape::parts(parts.iter().cloned()));
    let old = built(&[part(1, 1), part(2, 1), part(3, 1)]);
    let refit = Refit::between(Slot(0), &old, &built(&[part(2, 5), part(3, 1), part(7, 1)])).unwrap();
    assert_eq!((refit.removed, refit.added), (vec![PartId(1)], vec![part(2, 5), part(7, 1)]));
    assert_eq!(Refit::between(Slot(0), &old, &built(&[part(2, 1), part(1, 1)])), None);
    assert_eq!(Refit::between(Slot(0), &old, &Appearance::new(Shape::circle(1))), None);
}
