//! Stores that several modules start from.

use kq_tests::Kq;

/// The groups `a` and `b` have each read one record of the topics `t` and `u`.
pub fn two_by_two() -> Kq {
    let kq = Kq::new();
    kq.sh("for topic in t u; do
               seq 3 | kq-produce $topic --partitions 1
               for group in a b; do kq-consume $topic -g $group -n 1; done
           done")
        .ok();
    kq
}
