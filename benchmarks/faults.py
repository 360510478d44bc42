"""The same stream through an undisturbed daemon and through one that is killed again and again, while its
broker restarts, InfluxDB is away and the webhook fails. Run it as `python -m benchmarks.faults`.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

from testbed.faults import differences, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with TemporaryDirectory() as folder, threadpool_limits(1):
        calm = run(Path(folder, "calm"), 1600, 0, network=True)
        rough = run(Path(folder, "rough"), 1600, args.kills, network=True, seed=args.seed)
    unlike, share = differences(calm, rough)
    for name, points in calm.points.items():
        print(f"{name:14} {len(points):6} points, {'DIFFERENT' if name in unlike else 'alike'}")
    print(f"losses and frequencies differ by at most {share:.1e} of their intervals")
    lost, repeated = calm.notifications - rough.notifications, rough.notifications - calm.notifications
    print(f"{calm.notifications.total()} notifications, {lost.total()} lost, {repeated.total()} more")
    raise SystemExit(bool(unlike or lost or share > 0.1))


if __name__ == "__main__":
    main()
