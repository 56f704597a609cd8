"""A step of the user's build, with and without graphics."""

from envlag_trial import params, phase

settings = params()

with phase("import"):
    import players

# In mirrored order, so that a drift of the machine falls on both.
for graphics in (False, True, True, False):
    with players.started(settings["unity"], graphics=graphics) as player:
        players.refuse_camera(player)
        with phase("warm-up"):
            players.play(player, max(20, settings["steps"] // 10))
        with phase("graphics" if graphics else "no graphics", work=settings["steps"]):
            players.play(player, settings["steps"])
