<?xml version="1.0" encoding="utf-8"?>
<testsuites name="envlag why: laptop and cluster" tests="1" failures="1" errors="0" time="280.909">
  <testsuite name="envlag why: laptop and cluster" tests="1" failures="1" errors="0" time="280.909" skipped="0" timestamp="2026-12-25T16:18:28">
    <testcase classname="cluster" name="simulate" time="0.000">
      <failure message="The cause is BLAS openblas -&gt; netlib. cluster is 4.6x slower than laptop (1.6x to 13x)." type="slower">The cause is BLAS openblas -&gt; netlib. cluster is 4.6x slower than laptop (1.6x to 13x).
Cause: BLAS openblas -&gt; netlib. It explains 96% of the gap.
It needs libgcc 14.2.0 -&gt; 15.1.0, libgcc-ng 14.2.0 -&gt; 15.1.0 and 2 others, which were not shown to matter.
Fix:
conda install -c conda-forge "libblas=*=*openblas"</failure>
    </testcase>
  </testsuite>
</testsuites>
