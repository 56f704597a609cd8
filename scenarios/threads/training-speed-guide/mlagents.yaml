# mlagents-envs 1.1.0 refuses any later Python, where pip would silently take 0.28.
python: "3.10.12"
as_of: 2026-12-20
pip: [mlagents-envs==1.1.0]
