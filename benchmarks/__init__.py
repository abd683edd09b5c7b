"""Speed beside the peers, as ratios in one run. See docs/performance.md."""
