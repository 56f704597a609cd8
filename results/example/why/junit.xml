<?xml version="1.0" encoding="utf-8"?>
<testsuites name="envlag why: laptop and cluster" tests="1" failures="1" errors="0" time="280.909">
  <testsuite name="envlag why: laptop and cluster" tests="1" failures="1" errors="0" time="280.909" skipped="0" timestamp="2026-12-25T16:18:28">
    <testcase classname="cluster" name="simulate" time="0.000">
      <failure message="The cause is BLAS openblas -&gt; netlib. cluster is 4.6x slower than laptop (1.6x to 13x)." type="slower">The cause is BLAS openblas -&gt; netlib. cluster is 4.6x slower than laptop (1.6x to 13x).
cluster is 4.6x slower than laptop (1.6x to 13x).

Cause: BLAS openblas -&gt; netlib. It explains 96% of the gap.
  It needs libgcc 14.2.0 -&gt; 15.1.0, libgcc-ng 14.2.0 -&gt; 15.1.0 and 2 others, which were not shown to matter.
4% of the gap is left unexplained.

Confirmed against laptop:
  laptop with netlib                   4.3x slower
  cluster with openblas                1.03x
  laptop with only what netlib needs   1.03x

Suspects, not proven, likeliest first:
  attrs 25.1.0 -&gt; 25.3.0
  aiosignal 1.3.2 -&gt; 1.4.0
  EXPERIMENT laptop -&gt; cluster
  aiohttp 3.11.12 -&gt; 3.12.15
  MKL_DYNAMIC unset -&gt; FALSE
  certifi 2025.1.31 -&gt; 2025.8.3
  numpy 2.2.3 -&gt; 2.3.2
  aiohappyeyeballs 2.4.6 -&gt; 2.6.1
  and 54 more

Fix:   conda install -c conda-forge "libblas=*=*openblas"</failure>
    </testcase>
  </testsuite>
</testsuites>
