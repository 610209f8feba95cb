//! Prepares a thread's heap for a burst of allocations.

const ROOM: usize = 8 << 20;

/// glibc grows a heap by a system call every few pages, and maps each large block afresh. Once a larger block has
/// been freed, it serves such blocks from the heap, and keeps what it has grown. No page of these is touched.
pub fn make_room() {
    for bytes in [ROOM, ROOM / 2] {
        drop(std::hint::black_box(Vec::<u8>::with_capacity(bytes)));
    }
}
