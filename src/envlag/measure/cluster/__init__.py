"""Spreads jobs over the hosts of a Ray cluster. A job's rounds all stay on one host.

dispatch (in envlag's own process) <-> relay (Ray's driver) <-> an actor on each node <-> runner
"""
