<?xml version="1.0" encoding="utf-8"?>
<testsuites name="envlag why: laptop and cluster" tests="1" failures="1" errors="0" time="95.718">
  <testsuite name="envlag why: laptop and cluster" tests="1" failures="1" errors="0" time="95.718" skipped="0" timestamp="2026-12-29T15:02:14">
    <testcase classname="cluster" name="simulate" time="0.000">
      <failure message="The cause is BLAS openblas -&gt; netlib. cluster is 4.3x slower than laptop (3.7x to 5.0x)." type="slower">The cause is BLAS openblas -&gt; netlib. cluster is 4.3x slower than laptop (3.7x to 5.0x).
Cause: BLAS openblas -&gt; netlib. It explains 100% of the gap (94% to 100%).
It needs libgcc 14.2.0 -&gt; 15.1.0, libgcc-ng 14.2.0 -&gt; 15.1.0 and 2 others, which were not shown to matter.
With it undone, cluster has 0.89x (0.68x to 1.16x) the cost of laptop.
Fix:
conda install -c conda-forge "libblas=*=*openblas"</failure>
    </testcase>
  </testsuite>
</testsuites>
