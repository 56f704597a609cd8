"""`repro`: do a forum thread's claims hold?"""
