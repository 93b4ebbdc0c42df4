"""Debian's RabbitMQ, on a private copy of the VM and only on loopback, with pika as its client."""

import re
import socket
import struct

import pytest

from harness import need
from recording import section

pytestmark = [pytest.mark.host_only, pytest.mark.slow]
SERVER = "/usr/lib/rabbitmq/bin/rabbitmq-server"


def spare_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


def start_broker(children, vm, folder, port):
    (folder / "rabbitmq.conf").write_text(
        f"listeners.tcp.only = 127.0.0.1:{port}\ndistribution.listener.interface = 127.0.0.1\n")
    settings = dict(CONF_ENV_FILE=folder / "none", CONFIG_FILE=folder / "rabbitmq.conf",
                    ADVANCED_CONFIG_FILE=folder / "none.config", MNESIA_BASE=folder / "data",
                    ENABLED_PLUGINS_FILE=folder / "plugins", LOGS="-", LOG_BASE=folder,
                    NODENAME="test@localhost", DIST_PORT=spare_port(),
                    SERVER_ADDITIONAL_ERL_ARGS="-kernel inet_dist_use_interface {127,0,0,1}")
    env = {f"RABBITMQ_{name}": str(value) for name, value in settings.items()}
    env |= dict(HOME=str(folder), PATH=f"{vm.folder}:/usr/bin:/bin", ERL_EPMD_ADDRESS="127.0.0.1",
                ERL_EPMD_PORT=str(spare_port()),
                RUNNING_UNDER_SYSTEMD="true")  # makes the script exec the VM
    broker = children.start(need(SERVER), env=env, cwd=folder)
    broker.until(lambda: "Server startup complete" in broker.stdout, "the broker to start")
    return broker


class Client:
    def __init__(self, port):
        pika = pytest.importorskip("pika")
        self.connection = pika.BlockingConnection(
            pika.ConnectionParameters("127.0.0.1", port, heartbeat=0))
        self.channel = self.connection.channel()
        self.channel.queue_declare("orders")
        self.socket = self.connection._impl._transport._sock
        self.name = "{}:{}".format(*self.socket.getsockname())

    def moved(self):
        """The kernel's counts of the bytes that it has sent and received: two of tcp_info."""
        info = self.socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 136)
        return struct.unpack_from("QQ", info, 120)


def test_one_command_names_the_busiest_connection_each_way(proctap, stock_beam, children, workdir):
    port = spare_port()
    broker = start_broker(children, stock_beam, workdir, port)
    publisher, consumer, bystander = (Client(port) for _ in range(3))
    before = publisher.moved(), consumer.moved()
    trace = proctap.trace("-p", broker.pid, "-m", "beam:io")
    for client, count in (publisher, 1180), (bystander, 20):
        for _ in range(count):
            client.channel.basic_publish("", "orders", bytes(10_000))
        client.channel.queue_declare("orders")  # answered once all before it have been read
    for method, _, _ in consumer.channel.consume("orders", auto_ack=True):
        if method.delivery_tag == 1200:
            break
    sent, received = publisher.moved()[0] - before[0][0], consumer.moved()[1] - before[1][1]
    assert sent > 11_800_000 and received > 12_000_000
    # The client can have the last bytes before the broker's call has returned.
    trace.until(lambda: received == sum(
        args["bytes"] for args in trace.events.of("marker").values("args")
        if (args["peer"], args["direction"]) == (consumer.name, "out")), "the last write")
    trace.stop()

    text = proctap.run("report", trace.stdout_path).stdout
    print(text)
    assert text.startswith("Nothing was lost.")
    for way, size, client in ("in", sent, publisher), ("out", received, consumer):
        assert re.fullmatch(rf"{size:,} {broker.pid} tcp #Port<0\.\d+> <0\.\d+\.0> {client.name}",
                            section(text, f"Erlang connections, by bytes {way}")[0])
