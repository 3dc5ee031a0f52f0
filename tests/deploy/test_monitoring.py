"""Two workers, watched by real Prometheus and Alertmanager with the rules that are shipped."""

import json
import re
import subprocess
import urllib.parse
import urllib.request
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml

from tests.broker import free_port, listening, missing_tools
from tests.cluster import Deployment, wait_for
from tests.conftest import require
from tests.mocks import http_server
from tests.streams import load, synthetic

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


@contextmanager
def serving(program, config, folder, *options):
    port, file = free_port(), folder / f"{program}.yml"
    file.write_text(yaml.safe_dump(config))
    command = [program, f"--config.file={file}", f"--web.listen-address=127.0.0.1:{port}", *options]
    with subprocess.Popen(command) as process:
        try:
            wait_for(lambda: listening(port))
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


def alertmanager(webhook, folder):
    config = yaml.safe_load((DEPLOY / "alertmanager/alertmanager.yml").read_text())
    for receiver in config["receivers"]:
        receiver["webhook_configs"] = [{"url": webhook}]
    options = f"--storage.path={folder}/alerts", "--cluster.listen-address="
    return serving("prometheus-alertmanager", config, folder, *options)


def prometheus(workers, alerting, folder):
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    config["alerting"]["alertmanagers"] = [{"static_configs": [{"targets": [alerting]}]}]
    (job,) = config["scrape_configs"]
    del job["dns_sd_configs"]
    job["static_configs"] = [{"targets": [f"127.0.0.1:{worker.port}" for worker in workers]}]
    return serving("prometheus", config, folder, f"--storage.tsdb.path={folder}/series")


def query(address, expression):
    url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
    try:
        with urllib.request.urlopen(url, timeout=30) as reply:
            return [float(series["value"][1]) for series in json.load(reply)["data"]["result"]]
    except urllib.error.HTTPError as error:
        assert error.code == 503, f"{expression}: {error.read()}"
        return []


def dashboard_queries():
    dashboard = json.loads((DEPLOY / "grafana/dashboards/streamocc.json").read_text())
    variables = {"$detector": ".+", "$window": "1h", "$__rate_interval": "5m"}
    queries = [
        target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", [])
    ]
    queries += [
        re.fullmatch(r"label_values\((.+), \w+\)", variable["query"])[1]
        for variable in dashboard["templating"]["list"]
        if variable["type"] == "query"
    ]
    return [re.sub(r"\$\w+", lambda name: variables[name[0]], each) for each in queries]


def test_a_burst_and_a_bad_release_reach_a_webhook_and_the_dashboard_has_data(broker, tmp_path):
    require(missing_tools("prometheus", "prometheus-alertmanager", "promtool"))
    received = {}

    def receive(request):
        received.update({a["labels"]["alertname"]: a for a in json.loads(request.body)["alerts"]})
        return 200, {}

    with ExitStack() as stack:
        site = Deployment(broker.address, "kafka-python", f"t{uuid.uuid4().hex[:8]}", tmp_path)
        stack.enter_context(site).create(site.events, 2)
        workers = [site.start(), site.start()]
        webhook = stack.enter_context(http_server(receive))
        alerting = stack.enter_context(alertmanager(webhook, tmp_path))
        address = stack.enter_context(prometheus(workers, alerting, tmp_path))
        wait_for(lambda: query(address, 'streamocc_partitions{state="active"}') == [1, 1])

        load(site, *synthetic(4000), partitions=2)
        wait_for(lambda: query(address, "sum(streamocc_confusion_total)") == [4000 - 2 * 256])
        wait_for(lambda: query(address, "detector:streamocc_anomalies_per_event:ratio_rate5m > 0"))
        assert query(address, 'ALERTS{alertstate="firing"}') == []

        burst = [event | {"x1": event["x1"] + 30} for event in synthetic(600, seed=1)[0]]
        site.produce(site.events, burst, partitions=[0, 1] * 300)
        alert = wait_for(lambda: received.get("StreamoccAnomalyBurst"))
        assert alert["labels"]["detector"] == "default"
        site.produce(site.labels, [{"id": event["id"], "label": 1} for event in burst])
        wait_for(lambda: query(address, "sum(streamocc_labels_total)") == [4600])

        # O5: a producer's bad release.
        site.produce(site.events, [b"x0=SECRET"] * 20_000, partitions=[0, 1] * 10_000)
        alert = wait_for(lambda: received.get("StreamoccMostEventsRejected"))
        assert alert["labels"]["reason"] == "invalid_json"
        for worker in workers:
            lines = [json.loads(line) for line in worker.log.splitlines()]
            rejections = [line for line in lines if line.get("reason") == "invalid_json"]
            assert len(rejections) in (1, 2)
            assert "not valid JSON" in rejections[0]["message"]
            assert "SECRET" not in worker.log

        for expression in dashboard_queries():
            values = query(address, expression)
            assert any(value == value for value in values), f"no data for {expression}"
        scrape = workers[0].get("/metrics")[1]
    subprocess.run(["promtool", "check", "metrics"], input=scrape, text=True, check=True)

    documented = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    names = re.findall(r"^# TYPE streamocc_(\w+)", scrape, re.M)
    assert [name for name in names if not re.search(rf"`(streamocc_)?{name}\b", documented)] == []
