"""Each flag's line of help, where it means the same in every task."""

ENV = "an environment file, a paste such as `pip freeze`, image:TAG or python:PATH"
SCENARIOS = "In place of the matrix's scenarios: a .py file, a folder or a name. May be repeated."

HELP = {
    "args": "The script's arguments, split as a shell would.",
    "baseline": f"What to compare with: {ENV}.",
    "budget": "Time to spend on trials, such as 90s or 1h. Default: the matrix's, or 10m.",
    "candidate": f"What may be slower: {ENV}.",
    "cost": "A regular expression for a number in the output, lower being better.",
    "count": "How many lines must match --until. Default: 1.",
    "deadline": "A trial that takes longer has timed out. Default: the budget, and at least 1m.",
    "downloads": "Remove the downloaded and unpacked packages too.",
    "dry_run": "Only say what would be removed.",
    "env": f"One environment in place of a matrix: {ENV}.",
    "fail_on": "Exit with 4 on this verdict: slower, faster, inconclusive, or several with commas.",
    "fast": f"The side that is fast: {ENV}.",
    "for_": "End the script after this long. Needs --cost, --rate or --metric memory.",
    "json": "Print one JSON object, and everything else to standard error.",
    "margin": "A gap smaller than this counts as the same. Default: 10%.",
    "matrix": "A bundled matrix or a matrix file. Default: quick.",
    "metric": "What is compared: time or memory. Default: time.",
    "min_gap": "The gap that must be ruled out to say that there is none. Default: 1.25.",
    "module": "Run `python -m NAME` in place of a file.",
    "newest": "Where a package is a cause, also say whether its newest release is fast again.",
    "only": "Keep these cells and the baseline: a name, a glob or AXIS=VALUE. May be repeated.",
    "rate": "A regular expression for a number in the output, higher being better.",
    "refresh": "Resolve packages anew, and not from a stored lock.",
    "resume": "A run's folder, to continue. With --budget, that is the new total.",
    "run": "A run's folder. Default: the latest.",
    "runs": "Remove the stored runs too.",
    "runtime": "docker or local. Default: docker, if an engine answers.",
    "save": "Keep the locks beside the matrix file, where later runs find them first.",
    "scenario": "A .py file, a scenario folder or a bundled name.",
    "slow": f"The side that is slow: {ENV}.",
    "trust_paste": "Use a paste's indexes, channels and addresses, and build its source on the host.",
    "until": "A regular expression. End the script at a line that matches.",
}
