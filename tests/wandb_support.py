"""Reading wandb's offline files back, and a stand-in for its service on loopback."""

import gzip
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

from support import ENVIRONMENT, RLRUN


def offline_runs(folder):
    """Every offline run below `folder`, as wandb's own reader shows it, sorted by name."""
    runs = []
    for file in Path(folder).rglob("offline-run-*/*.wandb"):
        line = [Path(RLRUN).with_name("wandb"), "leet", "inspect", "--json", file]
        printed = subprocess.run(line, env=ENVIRONMENT, capture_output=True, check=True).stdout
        parts = {"run": [], "history": [], "summary": [], "metric": [], "exit": []}
        for entry in map(json.loads, printed.splitlines()):
            parts.get(entry["type"], []).append(entry.get(entry["type"]))
        head = parts["run"][0]
        runs.append(
            SimpleNamespace(
                head=head,
                name=head["display_name"],
                config=head["config"]["update"],
                history=[each["item"] for each in parts["history"]],
                summary={k: v for each in parts["summary"] for k, v in each["update"].items()},
                metrics=parts["metric"],
                exit_code=parts["exit"][0].get("exit_code", 0) if parts["exit"] else None,
            )
        )
    return sorted(runs, key=lambda each: each.name)


class Service(ThreadingHTTPServer):
    """Keeps what the real client sends, and tells a resumed run where it stood."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.runs, self.requests = {}, 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def history(self, run_id):
        return [json.loads(each) for each in self.runs[run_id]["wandb-history.jsonl"]]

    def answer(self, query, variables):
        if "upsertBucket" in query:
            run_id = variables["name"] or variables["id"]
            self.runs.setdefault(run_id, {"wandb-history.jsonl": [], "wandb-summary.json": ["{}"]})
            project = {"name": "rlrun", "entity": {"name": "team"}}
            bucket = {"id": run_id, "name": run_id, "config": "{}", "project": project}
            return {"upsertBucket": {"bucket": bucket, "inserted": True}}
        if "RunResumeStatus" in query:
            run = self.runs.get(variables["name"])
            bucket = run and {
                "id": variables["name"],
                "name": variables["name"],
                "summaryMetrics": run["wandb-summary.json"][-1],
                "historyLineCount": len(run["wandb-history.jsonl"]),
                "historyTail": json.dumps(run["wandb-history.jsonl"][-1:]),
                "eventsLineCount": 0,
                "logLineCount": 0,
                "eventsTail": "[]",
                "config": "{}",
                "tags": [],
                "wandbConfig": '{"t": 1}',
            }
            return {"model": {"bucket": bucket}}
        if "createRunFiles" in query:
            return {"createRunFiles": {"files": [], "uploadHeaders": []}}
        return {"viewer": {"id": "1", "entity": "team", "flags": "{}"}} if "viewer" in query else {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests += 1
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        sent = json.loads(gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body)
        reply = {}
        if self.path.endswith("file_stream"):
            run = self.server.runs[self.path.split("/")[-2]]
            for name, chunk in sent.get("files", {}).items():
                run.setdefault(name, []).extend(chunk["content"])
            if sent.get("complete"):
                run["exit_code"] = sent.get("exitcode")
        else:
            reply = {"data": self.server.answer(sent["query"], sent.get("variables") or {})}
        text = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass
