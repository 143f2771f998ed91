"""The app's API, over a real socket."""

import json
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import httpx
import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema
from PIL import Image

from helpers import BIN, make_source
from hyperqa.flows import api
from served import BIRTHPLACES, FACTS, chosen, served, train, trained_on

QUESTION = "Where was Marie Curie born?"
TOKEN = "a-secret-of-some-length"
ANY_JSON = from_schema({"type": ["object", "array", "string", "number", "null"]})


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return trained_on(FACTS, tmp_path_factory.mktemp("app"))


@pytest.fixture
def own(built, tmp_path):
    return shutil.copytree(built, tmp_path / "own")


@pytest.fixture(scope="module")
def client(built):
    with served(built) as client:
        yield client


def ask(client, question=QUESTION, **more):
    return client.post("/api/ask", json={"question": question, **more})


def test_it_answers_as_ask_does_alone_and_in_a_batch(client, built):
    assert ask(client).json() == api.ask(QUESTION, warehouse=built)
    people = list(BIRTHPLACES)[:5]
    questions = [{"question": f"Where was {person} born?"} for person in people]
    questions.insert(2, {"question": "Where?", "entities": ["Nobody At All"]})
    replies = client.post("/api/ask/batch", json={"questions": questions}).json()["answers"]
    assert "No entity is called" in replies.pop(2)["error"]
    assert [(reply["entities"], chosen(reply)) for reply in replies] == [([who], [BIRTHPLACES[who]]) for who in people]


def test_names_are_completed_and_the_knowledge_base_is_listed(client):
    def get(path, **query):
        return client.get(f"/api/{path}", params=query).json()

    assert get("complete", text="Where was marie cu") == [{"name": "Marie Curie", "typed": "marie cu"}]
    assert get("complete", text="Is PELE") == [{"name": "Pelé", "typed": "PELE"}]
    assert "Albert Einstein" in [each["name"] for each in get("complete", text="einst")]
    assert sum(relation["facts"] for relation in get("schema")["relations"]) == len(FACTS)
    pages = [get("members", of="person", start=start)["members"] for start in (0, 50)]
    assert sorted(each["name"] for page in pages for each in page) == sorted(BIRTHPLACES)
    listed = {(fact["head"], fact["relation"], fact["tail"]) for fact in get("facts", entity="Warsaw")["facts"]}
    assert listed == {fact for fact in FACTS if "Warsaw" in fact}
    examples = get("examples")
    assert len(examples) >= 3 and not any(ask(client, example).json()["unsure"] for example in examples)


def test_another_site_can_neither_read_nor_write(client):
    lesson = {"question": QUESTION, "answers": ["Paris"]}
    foreign = [{"Host": "other.test"}, {"Host": "localhost.other.test"}, {"Origin": "null"}]
    foreign += [{"Origin": "http://other.test"}, {"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "cross-site"}]
    for headers in foreign:
        assert client.get("/api/schema", headers=headers).status_code == 403
        assert client.post("/api/taught", json=lesson, headers=headers).status_code == 403
    as_a_form = client.post("/api/taught", content=json.dumps(lesson), headers={"Content-Type": "text/plain"})
    assert as_a_form.status_code == 422
    assert client.get("/api/taught", headers={"Origin": str(client.base_url)}).json() == []
    assert "frame-ancestors 'none'" in client.get("/").headers["Content-Security-Policy"]


def test_another_host_needs_a_token_and_then_every_call_does(built):
    with pytest.raises(api.UserError, match="needs a secret"):
        api.app(host="app.test", warehouse=built)
    with pytest.raises(api.UserError, match="at least 16"):
        api.app(token="short", warehouse=built)
    with served(built, TOKEN) as client:
        for wrong in ({}, {"Authorization": f"Bearer {TOKEN}x"}, {"Authorization": "Bearer é".encode()}):
            assert client.get("/api/health", headers=wrong).status_code == 401
        assert client.get("/api/health", headers={"Authorization": f"Bearer {TOKEN}", "Host": "app.test"}).is_success


def test_a_path_is_no_photo(client, tmp_path, monkeypatch):
    Image.new("RGB", (9, 9)).save(tmp_path / "private.png")
    monkeypatch.chdir(tmp_path)
    for name in (str(tmp_path / "private.png"), "private.png"):
        assert "no such photo" in ask(client, image=name).json()["error"]
        assert client.get("/api/photos", params={"image": name}).json() == []


def test_oversized_and_broken_requests_get_a_clear_refusal(client):
    as_json = {"headers": {"Content-Type": "application/json"}}
    upload = {"data": {"question": "Who?"}, "files": {"photo": bytes(26 * 2**20)}}
    refusals = [
        (ask(client, "a" * 2001), 422, "2000 characters"),
        (ask(client, " "), 400, "empty"),
        (ask(client, "a" * 2**21), 413, "1 MB"),
        (client.post("/api/ask", content=iter([b" " * 2**19] * 3), **as_json), 413, "1 MB"),
        (client.post("/api/ask/photo", **upload), 413, "25 MB"),
        (client.post("/api/ask/batch", json={"questions": [{"question": "Who?"}] * 101}), 422, "100 items"),
        (client.post("/api/ask", content=b'{"question": ', **as_json), 422, "JSON"),
        (client.post("/api/ask", content=b"[" * 100_000, **as_json), 400, "parsing"),
        (client.post("/api/ask", content=rb'{"question": "\ud800", "\ud800": 1}', **as_json), 422, "string"),
        (client.get("/api/nothing"), 404, "Not Found"),
    ]
    for reply, status, words in refusals:
        assert (reply.status_code, words in reply.text, list(reply.json())) == (status, True, ["error"]), reply.text


def test_requests_from_the_description_get_described_replies_or_clear_refusals(own):
    with served(own) as client:
        description = client.get("/openapi.json").json()
        operations = [(path, *each) for path, methods in description["paths"].items() for each in methods.items()]
        assert len(operations) > 10
        for path, method, operation in operations:
            try_operation(client, path, method, operation, {"components": description["components"]})


def try_operation(client, path, method, operation, components):
    def values(schema, broken):
        return from_schema(schema | components) | broken

    named = {each["name"]: values(each["schema"], st.text(min_size=1)) for each in operation.get("parameters", [])}
    kinds = operation.get("requestBody", {}).get("content", {})
    bodies = values(next(iter(kinds.values()))["schema"], ANY_JSON) if kinds else st.none()

    @settings(max_examples=20)
    @given(st.fixed_dictionaries(named), bodies)
    def check(query, body):
        address = path.format(number=f"{query.pop('number')}".encode().hex()[:12] if "number" in query else "")
        sent = {"json": body}
        if "multipart/form-data" in kinds and isinstance(body, dict):
            sent = {
                "data": {"question": str(body.get("question"))},
                "files": {"photo": str(body.get("photo")).encode()},
            }
        reply = client.request(method, address, params=query, **sent)
        assert reply.status_code == 200 or reply.is_client_error, reply.text
        described = operation["responses"]["200" if reply.is_success else "4XX"]
        jsonschema.Draft202012Validator(described["content"]["application/json"]["schema"] | components).validate(
            reply.json()
        )
        assert reply.is_success or len(reply.json()["error"]) > 8

    check()


def test_callers_get_their_own_answers_from_one_commit_while_others_land(own, tmp_path):
    towns = sorted(set(BIRTHPLACES.values()))
    moved = dict(zip(BIRTHPLACES, cycle(towns)))
    facts = [(head, relation, moved[head] if relation == "born in" else tail) for head, relation, tail in FACTS]
    people = [person for person in BIRTHPLACES if moved[person] != BIRTHPLACES[person]][:8]

    def commit():
        api.build(make_source(tmp_path / "moved", facts), warehouse=own)
        api.gc(now=True, warehouse=own)
        return train(own)

    def keep_asking(pair):
        batch = {"questions": [{"question": f"Where was {person} born?"} for person in pair]}
        while True:
            is_last = committing.done()
            replies = client.post("/api/ask/batch", json=batch).json()["answers"]
            assert list(map(chosen, replies)) in ([[where[who]] for who in pair] for where in (BIRTHPLACES, moved))
            if is_last:
                return chosen(replies[0]), replies[0]["run_id"]

    with served(own) as client, ThreadPoolExecutor(5) as pool:
        assert chosen(ask(client).json()) == ["Warsaw"]
        committing = pool.submit(commit)
        last = list(pool.map(keep_asking, zip(people[::2], people[1::2], strict=True)))
        assert last == [([moved[person]], committing.result()) for person in people[::2]]
        api.forget("Marie Curie", warehouse=own)
        assert "Marie Curie" not in ask(client).json()["entities"]
        assert "Marie Curie" not in client.get("/api/complete", params={"text": "marie cu"}).text


def test_the_command_serves_before_there_is_a_model_and_stops_quietly(tmp_path, warehouse):
    api.build(make_source(tmp_path / "source"), warehouse=warehouse)
    command = [BIN / "hyperqa", "app", "--port", "0", "--warehouse", warehouse]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(line for line in process.stderr if line.startswith("Serving")).split()[-1]
            assert address.startswith("http://127.0.0.1:")
            with pytest.raises(api.UserError, match="Choose another --port"):
                api.app(port=int(address.rpartition(":")[2]), warehouse=warehouse)
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
                assert client.get("/api/health").json()["run_id"] is None
                refused = ask(client)
                assert refused.status_code == 409 and "hyperqa train" in refused.text
                run_id = train(warehouse)
                assert ask(client).json()["run_id"] == client.get("/api/health").json()["run_id"] == run_id
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == ("", 0)
