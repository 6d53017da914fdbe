//! A load that runs into trouble with its disk, and goes on once that is over.

use fastrand::Rng;

use crate::disk::Disk;
use crate::ledger::Ledger;
use crate::load::Load;

/// In each case the store must bear out all that kq has said: after a power cut amid the trouble, once
/// there is room, and after a power cut then.
pub fn rides_out(cases: usize, mut cause: impl FnMut(&Disk, &mut Rng)) {
    let mut rng = Rng::with_seed(kq_tests::seed());
    for _ in 0..kq_tests::cases(cases) {
        let disk = Disk::ext4(48);
        let mut ledger = Ledger::open(&disk.kq, &mut rng);
        assert_eq!(Load::start(&disk.kq, &mut ledger, &mut rng, 5).finish(), [""; 0]);

        cause(&disk, &mut rng);
        let mut load = || Load::start(&disk.kq, &mut ledger, &mut rng, 8).finish();
        let complaints = (0..20).map(|_| load()).find(|complaints| !complaints.is_empty());
        for complaint in complaints.expect("the trouble makes a command fail") {
            let causes = ["No space left on device", "Input/output error", "Read-only file"];
            assert!(causes.iter().any(|cause| complaint.contains(cause)), "{complaint}");
        }
        let copy = disk.after_a_power_cut();
        copy.make_room();
        ledger.clone().audit(&copy.kq);

        disk.make_room();
        ledger.audit(&disk.kq);
        ledger.audit(&disk.after_a_power_cut().kq);
    }
}
