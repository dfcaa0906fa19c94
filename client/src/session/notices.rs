//! The game's notices, each taken once from whichever connection brings it first.

use std::collections::VecDeque;
use std::sync::Arc;

use stigma_protocol::wire::Numbering;

use super::doubt::{Doubt, DoubtQueue};
use super::link::LinkId;

/// What the notices that the game has not taken may come to, with [`NOTICE_OVERHEAD_BYTES`] for each.
const NOTICES_BYTES_MAX: usize = 4 << 20;
const NOTICE_OVERHEAD_BYTES: usize = 32;
/// How many of the newest are remembered, in case a crash puts them in doubt.
const RECENT_MAX: usize = 256;

#[derive(Default)]
pub(crate) struct NoticeInbox {
    cursor: Option<Cursor>,
    untaken: VecDeque<Arc<[u8]>>,
    untaken_bytes: usize,
    recent: VecDeque<SentNotice>,
    pub(crate) dropped: u64,
}

struct Cursor {
    /// The series, and the number of the next notice that is wanted.
    wanted: Numbering,
    /// The connection that brought the series.
    source: LinkId,
}

struct SentNotice {
    tick: u64,
    bytes: Arc<[u8]>,
}

impl NoticeInbox {
    /// Takes the notices of a sight at `tick`, which are numbered from `start`.
    pub(crate) fn handle(
        &mut self,
        link: LinkId,
        tick: u64,
        start: Numbering,
        notices: Vec<Arc<[u8]>>,
        doubts: &mut DoubtQueue,
    ) {
        let Cursor { wanted, source } = self.cursor.get_or_insert(Cursor { wanted: start, source: link });
        if wanted.series != start.series {
            // An old connection may still be bringing the end of an old series.
            if link.0 < source.0 {
                return;
            }
            let undone = self.recent.drain(..).filter(|sent| sent.tick > start.since_tick);
            undone.for_each(|sent| doubts.push(Doubt::Notice(sent.bytes)));
            doubts.push(Doubt::NoticesMissed);
            (*wanted, *source) = (start, link);
        }
        if start.next > wanted.next {
            doubts.push(Doubt::NoticesMissed);
        }
        let repeats = usize::try_from(wanted.next.saturating_sub(start.next)).unwrap_or(usize::MAX);
        wanted.next = wanted.next.max(start.next.saturating_add(notices.len() as u64));
        notices.into_iter().skip(repeats).for_each(|notice| self.keep(tick, notice, doubts));
    }

    fn keep(&mut self, tick: u64, notice: Arc<[u8]>, doubts: &mut DoubtQueue) {
        if self.recent.len() == RECENT_MAX {
            self.recent.pop_front();
        }
        self.recent.push_back(SentNotice { tick, bytes: notice.clone() });
        self.untaken_bytes += notice.len() + NOTICE_OVERHEAD_BYTES;
        self.untaken.push_back(notice);
        while let Some(oldest) = self.untaken.pop_front_if(|_| self.untaken_bytes > NOTICES_BYTES_MAX) {
            self.untaken_bytes -= oldest.len() + NOTICE_OVERHEAD_BYTES;
            self.dropped += 1;
            doubts.push(Doubt::NoticesMissed);
        }
    }

    pub(crate) fn take(&mut self) -> VecDeque<Arc<[u8]>> {
        self.untaken_bytes = 0;
        std::mem::take(&mut self.untaken)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_is_taken_once_and_a_gap_or_a_crash_is_reported() {
        let (mut notices, mut doubts) = (NoticeInbox::default(), DoubtQueue::default());
        let mut hear = |link, tick, (series, since_tick, next), list: &[u8]| {
            let list = list.iter().map(|&it| Arc::from([it])).collect();
            notices.handle(LinkId(link), tick, Numbering { series, since_tick, next }, list, &mut doubts);
            (
                notices.take().iter().map(|it| it[0]).collect::<Vec<_>>(),
                Vec::from(std::mem::take(&mut doubts.0)),
            )
        };
        assert_eq!(hear(1, 10, (5, 0, 3), &[3, 4]), (vec![3, 4], vec![]));
        assert_eq!(hear(2, 20, (5, 0, 4), &[4, 5, 6]), (vec![5, 6], vec![]));
        assert_eq!(hear(1, 19, (5, 0, 5), &[5]), (vec![], vec![]));
        assert_eq!(hear(2, 30, (5, 0, 8), &[8]), (vec![8], vec![Doubt::NoticesMissed]));
        assert_eq!(
            hear(3, 26, (9, 25, 0), &[0]),
            (vec![0], vec![Doubt::Notice([8].into()), Doubt::NoticesMissed])
        );
        assert_eq!(hear(2, 31, (5, 0, 9), &[9]), (vec![], vec![]));
    }

    #[test]
    fn a_crash_puts_only_the_newest_256_in_doubt() {
        let (mut notices, mut doubts) = (NoticeInbox::default(), DoubtQueue::default());
        let all = Vec::from_iter((0..300_u16).map(|it| Arc::<[u8]>::from(it.to_le_bytes())));
        let start = |series| Numbering { series, since_tick: 0, next: 0 };
        notices.handle(LinkId(1), 10, start(5), all.clone(), &mut doubts);
        notices.handle(LinkId(2), 1, start(9), Vec::new(), &mut doubts);
        let expected = all[44..].iter().cloned().map(Doubt::Notice).chain([Doubt::NoticesMissed]);
        assert_eq!(doubts.0, Vec::from_iter(expected));
        assert_eq!(notices.take(), all);
    }
}
