#!/usr/bin/env python3
"""Speaks ML-Agents' gRPC protocol as a Unity player does. It has no engine, and is for tests only.

Like a build, it needs a file beside itself: NAME.json, with `camera`, `breaks_above` (a time scale),
`seeded` and `room` (how many players can allocate their memory).
"""

import json
import os
import random
import socket
import struct
import sys
import uuid
from pathlib import Path

import grpc
from mlagents_envs.communicator_objects.command_pb2 import RESET
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.communicator_objects.unity_to_external_pb2_grpc import UnityToExternalProtoStub

ENGINE, TIME_SCALE = uuid.UUID("e951342c-4f7e-11ea-b238-784f4387d1f7"), 2
BEHAVIOR = "Ball?team=0"


def option(name):
    return sys.argv[sys.argv.index(name) + 1]


def fail(text):
    Path(option("-logFile")).write_text(text)
    sys.exit(1)


def time_scale_in(data):
    while data:
        channel, (size,) = uuid.UUID(bytes_le=data[:16]), struct.unpack_from("<i", data, 16)
        body, data = data[20 : 20 + size], data[20 + size :]
        if channel == ENGINE and struct.unpack_from("<i", body) == (TIME_SCALE,):
            return struct.unpack_from("<f", body, 4)[0]
    return None


def message():
    made = UnityMessageProto()
    made.header.status = 200
    return made


def state(position, with_brain):
    made = message()
    agent = made.unity_output.rl_output.agentInfos[BEHAVIOR].value.add(id=0, reward=-abs(position))
    shape, count = ([3, 4, 4], 48) if build["camera"] else ([2], 2)
    agent.observations.add(shape=shape).float_data.data.extend(count * [position])
    if with_brain:
        brain = made.unity_output.rl_initialization_output.brain_parameters.add(brain_name=BEHAVIOR)
        brain.action_spec.num_continuous_actions = 1
    return made


build, port = json.loads(Path(sys.argv[0]).with_suffix(".json").read_text()), int(option("--mlagents-port"))
Path(option("-logFile")).touch()
if not {"-nographics", "-batchmode"} <= set(sys.argv):
    with socket.socket(socket.AF_UNIX) as display:
        display.connect(f"/tmp/.X11-unix/X{os.environ['DISPLAY'][1:]}")
        display.sendall(Path(sys.argv[0]).stem.encode())

exchange = UnityToExternalProtoStub(grpc.insecure_channel(f"127.0.0.1:{port}")).Exchange
hello = message()
hello.unity_output.rl_initialization_output.communication_version = "1.5.0"
hello.unity_output.rl_initialization_output.capabilities.baseRLCapabilities = True
seed = exchange(hello).unity_input.rl_initialization_input.seed
chance, scale = random.Random(seed if build["seeded"] else None), None
answer = exchange(message())
if port - 5005 >= build["room"]:
    Path(option("-logFile")).write_text("Could not allocate memory: System out of memory!\n")
while answer.header.status == 200:
    asked = answer.unity_input.rl_input
    scale = time_scale_in(asked.side_channel) or scale or fail("No time scale arrived.")
    if asked.command == RESET:
        position = chance.random()
    else:
        position += asked.agent_actions[BEHAVIOR].value[0].continuous_actions[0]
        if scale <= build["breaks_above"]:
            position = max(-1, min(1, position))  # the walls
    try:
        answer = exchange(state(position, asked.command == RESET))
    except grpc.RpcError:  # the client may stop its server before the farewell is out
        break
