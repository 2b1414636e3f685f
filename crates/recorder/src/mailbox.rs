//! A channel whose bound is the size of the waiting messages, and not their number.
//!
//! A flood of records arrives as many small passes. A bound on their number would stop the draining
//! long before memory does, and the kernel would drop records.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// A message that takes up room while it waits.
pub(crate) trait Weighed {
    fn weight(&self) -> usize;
}

struct Room {
    capacity: usize,
    used: Mutex<usize>,
    freed: Condvar,
}

impl Room {
    fn used(&self) -> MutexGuard<'_, usize> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The room of one message, which is freed when the message is taken or the inbox is dropped.
struct Reservation {
    room: Arc<Room>,
    weight: usize,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        *self.room.used() -= self.weight;
        self.room.freed.notify_all();
    }
}

pub(crate) struct Outbox<T> {
    sender: Sender<(T, Reservation)>,
    room: Arc<Room>,
}

pub(crate) struct Inbox<T>(Receiver<(T, Reservation)>);

/// Senders wait while messages with a weight of `capacity` or more are waiting.
pub(crate) fn mailbox<T>(capacity: usize) -> (Outbox<T>, Inbox<T>) {
    let (sender, receiver) = mpsc::channel();
    let room = Arc::new(Room {
        capacity,
        used: Mutex::new(0),
        freed: Condvar::new(),
    });
    (Outbox { sender, room }, Inbox(receiver))
}

impl<T> Clone for Outbox<T> {
    fn clone(&self) -> Self {
        Self {
            sender: self.sender.clone(),
            room: self.room.clone(),
        }
    }
}

impl<T: Weighed> Outbox<T> {
    /// Waits for room, and returns whether the inbox is still there.
    pub fn send(&self, message: T) -> bool {
        let (room, weight) = (self.room.clone(), message.weight());
        let is_full = |used: &mut usize| *used >= room.capacity;
        let used = room.freed.wait_while(room.used(), is_full);
        *used.unwrap_or_else(PoisonError::into_inner) += weight;
        let reservation = Reservation { room, weight };
        self.sender.send((message, reservation)).is_ok()
    }
}

impl<T> Inbox<T> {
    pub fn receive(&self, timeout: Duration) -> Result<T, RecvTimeoutError> {
        self.0.recv_timeout(timeout).map(|(message, _)| message)
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    impl Weighed for usize {
        fn weight(&self) -> usize {
            *self
        }
    }

    #[test]
    fn a_sender_waits_only_once_the_room_is_full_and_not_for_an_inbox_that_is_gone() {
        let (outbox, inbox) = mailbox(1000);
        assert!((0..1000).all(|_| outbox.send(1)));
        let late = thread::spawn(move || [outbox.send(5000), outbox.send(1)]);
        thread::sleep(Duration::from_millis(50));
        assert!(!late.is_finished());
        let received = std::iter::repeat_with(|| inbox.receive(Duration::MAX).unwrap());
        assert_eq!(received.take(999).sum::<usize>(), 999);
        drop(inbox);
        assert!(!late.join().unwrap()[1]);
    }
}
