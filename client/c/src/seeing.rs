//! Frames, and the bodies in them.

use std::ffi::c_char;

use stigma_client::protocol::offset_m;
use stigma_client::protocol::wire::{JointType, Swarm};
use stigma_client::{BodyId, DrawnJoint, Error, Placed, Status, Transport, corners_m};

use crate::StigmaResult;
use crate::clients::with;
use crate::pointers::{Out, OutList, OutText};
use crate::result::{bad_argument, not_found};
use crate::types::*;

/// Takes what to draw now: the player's ship predicted, and the rest smoothed. Call it once a frame. The functions that
/// read bodies, components and events all read what the last update took.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_update(client: StigmaClient, frame: *mut StigmaFrame) -> StigmaResult {
    with(client, |it| {
        // SAFETY: the header's contract for pointers.
        let out = unsafe { Out::new("frame", frame) }?;
        it.events = it.scene.update(&it.client);
        let (client, frame, traffic) = (&it.client, it.scene.frame(), it.scene.traffic());
        out.set(StigmaFrame {
            status: match it.scene.status() {
                Status::Joining => StigmaStatus::Joining,
                Status::Playing => StigmaStatus::Playing,
                Status::Ended => StigmaStatus::Ended,
                _ => StigmaStatus::Resuming,
            },
            transport: match client.transport() {
                Some(Transport::Quic) => StigmaTransport::Quic,
                Some(Transport::WebSocket) => StigmaTransport::Websocket,
                _ => StigmaTransport::None,
            },
            player: client.player().map_or(0, |id| id.0),
            ship: frame.ship().map_or(0, |ship| ship.id.0),
            time_ticks: frame.time_ticks,
            speed: client.speed(),
            round_trip_s: traffic.round_trip.as_secs_f64(),
            origin_x_mm: it.scene.origin_mm().x,
            origin_y_mm: it.scene.origin_mm().y,
            resumes: traffic.resumes,
            handoffs: traffic.handoffs,
            tick_rate_hz: client.tick_rate().map_or(0, |rate| rate.hz()),
            body_count: frame.bodies.len() as u32,
            event_count: it.events.len() as u32,
            close_code: match client.error() {
                Some(Error::Closed { code, .. }) => code.0.try_into().unwrap_or(i32::MAX),
                _ => -1,
            },
            has_kept_seat: client.has_kept_seat(),
        });
        Ok(())
    })
}

/// The bodies in view, in id order, with the player's ship among them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_bodies(
    client: StigmaClient,
    out: *mut StigmaBody,
    capacity: usize,
    count: *mut usize,
) -> StigmaResult {
    // SAFETY: the header's contract for pointers.
    with(client, |it| unsafe { OutList::new(out, capacity, count) }?.set(it.scene.bodies().map(body_of)))
}

/// One body in view, or one that left in the last update as it was last seen.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_body(client: StigmaClient, body: u64, out: *mut StigmaBody) -> StigmaResult {
    with(client, |it| {
        // SAFETY: the header's contract for pointers.
        unsafe { Out::new("out", out) }?.set(body_of(it.body(body)?));
        Ok(())
    })
}

fn body_of(Placed { drawn, offset_m, drift_m_s, .. }: Placed) -> StigmaBody {
    StigmaBody {
        id: drawn.id.0,
        carrier: drawn.appearance.carrier.map_or(0, |id| id.0),
        position_m: offset_m.into(),
        velocity_m_s: drift_m_s.into(),
        angle_rad: drawn.motion.angle.radians(),
        spin_rad_s: drawn.motion.spin_rad_s,
        radius_m: drawn.appearance.shape.bounding_radius_mm() as f64 / 1e3,
        gravity_m3_s2: drawn.appearance.gravity_m3_s2.unwrap_or(0.0),
        x_mm: drawn.motion.position_mm.x,
        y_mm: drawn.motion.position_mm.y,
    }
}

/// A body's name, which is empty if it has none. A player may have chosen it: show it as text, never as markup.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_name(
    client: StigmaClient,
    body: u64,
    out: *mut c_char,
    capacity: usize,
    length: *mut usize,
) -> StigmaResult {
    with(client, |it| {
        // SAFETY: the header's contract for pointers.
        let out = unsafe { OutText::new(out, capacity, length) }?;
        out.set(it.body(body)?.drawn.appearance.name.as_deref().unwrap_or_default())
    })
}

/// A body's pieces. A plain shape is one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_parts(
    client: StigmaClient,
    body: u64,
    out: *mut StigmaPart,
    capacity: usize,
    count: *mut usize,
) -> StigmaResult {
    with(client, |it| {
        // SAFETY: the header's contract for pointers.
        let out = unsafe { OutList::new(out, capacity, count) }?;
        let (appearance, mut next_corner) = (&it.body(body)?.drawn.appearance, 0);
        out.set(appearance.shape.to_parts().iter().map(|part| {
            let (first_corner, corner_count) = (next_corner, corners_m(part).len() as u32);
            next_corner += corner_count;
            let layer = part.layer.unwrap_or(appearance.collider.layer).number().into();
            StigmaPart { id: part.id.0, layer, first_corner, corner_count }
        }))
    })
}

/// The corners of all those pieces, in metres and in the body's coordinates, where its nose is along x.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_corners(
    client: StigmaClient,
    body: u64,
    out: *mut StigmaVector,
    capacity: usize,
    count: *mut usize,
) -> StigmaResult {
    with(client, |it| {
        // SAFETY: the header's contract for pointers.
        let out = unsafe { OutList::new(out, capacity, count) }?;
        let corners: Vec<_> =
            it.body(body)?.drawn.appearance.shape.to_parts().iter().flat_map(corners_m).collect();
        out.set(corners.into_iter().map(Into::into))
    })
}

/// The joints of which both bodies are in view, in id order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_joints(
    client: StigmaClient,
    out: *mut StigmaJoint,
    capacity: usize,
    count: *mut usize,
) -> StigmaResult {
    with(client, |it| {
        let joint_of = |joint: DrawnJoint| {
            let [from_m, to_m] = joint.anchors_mm.map(|mm| offset_m(mm, it.scene.origin_mm()).into());
            let kind = match joint.kind {
                JointType::Rod => StigmaJointKind::Rod,
                JointType::Weld => StigmaJointKind::Weld,
                JointType::Hinge => StigmaJointKind::Hinge,
                JointType::Slider => StigmaJointKind::Slider,
                JointType::Rope => StigmaJointKind::Rope,
                JointType::Spring => StigmaJointKind::Spring,
                _ => StigmaJointKind::Other,
            };
            let [from, to] = joint.bodies.map(|id| id.0);
            StigmaJoint {
                id: joint.id.0,
                from,
                to,
                from_m,
                to_m,
                length_m: joint.length_mm as f64 / 1e3,
                kind,
            }
        };
        // SAFETY: the header's contract for pointers.
        unsafe { OutList::new(out, capacity, count) }?
            .set(it.scene.frame().joints().into_iter().map(joint_of))
    })
}

/// The crowds in view whose bodies are too small to show.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_swarms(
    client: StigmaClient,
    out: *mut StigmaSwarm,
    capacity: usize,
    count: *mut usize,
) -> StigmaResult {
    with(client, |it| {
        let swarm_of = |swarm: &Swarm| StigmaSwarm {
            position_m: offset_m(swarm.position_mm, it.scene.origin_mm()).into(),
            radius_m: swarm.radius_mm as f64 / 1e3,
            body_count: swarm.bodies,
        };
        // SAFETY: the header's contract for pointers.
        unsafe { OutList::new(out, capacity, count) }?.set(it.scene.frame().swarms.iter().map(swarm_of))
    })
}

/// A body's orbit. There is none unless it falls round a body in view.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_orbit(
    client: StigmaClient,
    body: u64,
    out: *mut StigmaOrbit,
) -> StigmaResult {
    with(client, |it| {
        // SAFETY: the header's contract for pointers.
        let out = unsafe { Out::new("out", out) }?;
        let orbit = it
            .scene
            .frame()
            .orbit(BodyId(body))
            .ok_or_else(|| not_found(format!("body {body} has no orbit")))?;
        out.set(StigmaOrbit {
            primary: orbit.primary.0,
            periapsis_m: orbit.periapsis_m,
            apoapsis_m: orbit.apoapsis_m().unwrap_or(f64::INFINITY),
            eccentricity: orbit.eccentricity,
            period_s: orbit.period_s().unwrap_or(f64::INFINITY),
        });
        Ok(())
    })
}

/// Where a body goes in the next `duration_s` if only gravity acts, as a line to draw: in metres from the floating origin, with
/// its primary held still. There are about 200 points to a lap, and at most 16,385.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_path(
    client: StigmaClient,
    body: u64,
    duration_s: f64,
    out: *mut StigmaVector,
    capacity: usize,
    count: *mut usize,
) -> StigmaResult {
    with(client, |it| {
        // SAFETY: the header's contract for pointers.
        let out = unsafe { OutList::new(out, capacity, count) }?;
        if !(0.0..).contains(&duration_s) {
            return Err(bad_argument("`duration_s` must be zero or more"));
        }
        let line_m = it.scene.path_m(BodyId(body), duration_s);
        out.set(
            line_m
                .ok_or_else(|| not_found(format!("body {body} is not in view")))?
                .into_iter()
                .map(Into::into),
        )
    })
}
