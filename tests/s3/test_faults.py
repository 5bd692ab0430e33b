"""Each fault ends in success or a clear error, with the table whole."""

import random
import re
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import store
from proxy import Reply, after_doing_it, cut_body, hang_up, refuse, stall_body, stay_silent, without_header

COMMIT = r"PUT .*_delta_log/\d+\.json"
READS = ["GET .*list-type", r"GET .*\.json", r"GET .*\.parquet"]
WRITES = [r"PUT .*\.tmp", r"PUT .*\.parquet", COMMIT]
PASSING = {
    "throttling": refuse(503, "SlowDown"),
    "429": refuse(429, "TooManyRequests"),
    "409": refuse(409, "ConditionalRequestConflict"),
    "500": refuse(500, "InternalError"),
    "hang-up": hang_up,
    "lost reply": after_doing_it(hang_up),
    "502 after success": after_doing_it(refuse(502, "BadGateway")),
}
BRIEFLY = {"AWS_MAX_ATTEMPTS": "2"}


@pytest.mark.parametrize("fault", PASSING)
def test_a_passing_fault_in_every_kind_of_request_adds_the_rows_once(table, proxy, fault):
    rules = [proxy.inject(pattern, PASSING[fault], times=1) for pattern in READS + WRITES]
    table.append(1)
    assert [rule.hits for rule in rules] == [1] * 6
    assert table.peer_ids() == [0, 1] and table.peer().version() == 1
    assert len(table.objects()) == 4


@pytest.mark.parametrize("pattern", READS)
def test_a_body_that_is_cut_off_is_fetched_again_and_never_used(table, proxy, pattern):
    proxy.inject(pattern, cut_body, times=2)
    assert table.ids() == [0]
    proxy.inject(pattern, cut_body)
    assert "cut off" in table.run("read", code=9, **BRIEFLY)


@pytest.mark.parametrize(("pattern", "fault"), [(READS[1], stall_body), (COMMIT, after_doing_it(stay_silent))])
def test_silence_times_out(table, proxy, pattern, fault):
    proxy.inject(pattern, fault, times=1)
    table.append(1, PICODELTA_S3_TIMEOUT="1")
    assert len(proxy.matching(pattern)) >= 2
    assert table.peer_ids() == [0, 1]


@pytest.mark.parametrize("pattern", WRITES)
@pytest.mark.parametrize(("fault", "tries"), [(PASSING["throttling"], 2), (PASSING["409"], 2), (refuse(403, "No"), 1)])
def test_a_lasting_refusal_is_an_error_that_leaves_nothing(table, proxy, pattern, fault, tries):
    before, rule = table.objects(), proxy.inject(pattern, fault)
    assert "injected" in table.append(1, code=9, **BRIEFLY)
    assert rule.hits == tries and table.objects() == before


def test_a_commit_whose_every_reply_is_lost_is_settled_by_reading_it(table, proxy):
    proxy.inject(COMMIT, after_doing_it(hang_up))
    table.append(1, **BRIEFLY)
    assert table.peer_ids() == [0, 1]


@pytest.mark.parametrize("is_told", [True, False])
def test_a_version_that_another_writer_took_is_not_mistaken_for_ours(table, proxy, is_told):
    def lose_the_race(request, forward):
        table.peer_write(pa.table({"id": [2]}))
        return forward(request) if is_told else None

    proxy.inject(COMMIT, lose_the_race, times=1)
    table.append(1)
    assert table.peer_ids() == [0, 1, 2] and table.peer().version() == 2


def test_a_commit_that_cannot_be_read_back_is_unknown_and_named(table, proxy):
    proxy.inject(COMMIT, after_doing_it(hang_up))
    proxy.inject(r"GET .*01\.json", PASSING["500"])
    commit_id = re.search(r"--commit-id ([\w-]+)", table.append(1, code=10, **BRIEFLY))[1]
    proxy.reset()
    assert commit_id.encode() in store.call("GET", f"{table.prefix}/_delta_log/{1:020}.json")
    assert table.peer_ids() == [0, 1]


def test_a_commit_that_arrives_after_the_writer_gave_up_finds_its_files(table, proxy):
    delayed = []
    proxy.inject(COMMIT, lambda request, forward: delayed.append(request))
    table.append(1, code=10, **BRIEFLY)
    store.call("PUT", f"{table.prefix}/_delta_log/{1:020}.json", body=delayed[0].body)
    assert table.peer_ids() == [0, 1]


@pytest.mark.parametrize("fault", [without_header("if-none-match"), refuse(501, "NotImplemented")])
def test_a_store_without_conditional_writes_is_only_read(table, proxy, fault):
    before = table.objects()
    proxy.inject("PUT", fault)
    assert "If-None-Match" in table.append(1, code=6)
    assert table.objects() == before and table.ids() == [0]


def test_a_listing_that_never_advances_is_an_error(table, proxy):
    page = "<IsTruncated>true</IsTruncated><NextContinuationToken>x</NextContinuationToken>"
    proxy.inject("list-type", lambda *_: Reply(200, f"<ListBucketResult>{page}</ListBucketResult>".encode()))
    assert "does not advance" in table.run("read", code=9)


def test_a_redirect_is_not_followed_and_names_the_region(table, proxy):
    headers = {"location": f"{proxy.url}/elsewhere", "x-amz-bucket-region": "eu-west-1"}
    proxy.inject("GET", lambda *_: Reply(301, headers=headers))
    assert "AWS_REGION=eu-west-1" in table.run("read", code=9)
    assert not proxy.matching("elsewhere")


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """10 MB that do not compress: two parts."""
    path, source = tmp_path_factory.mktemp("large") / "rows.parquet", random.Random(1)
    pq.write_table(pa.table({"id": range(100), "blob": [source.randbytes(100_000) for _ in range(100)]}), path)
    return path


@pytest.mark.parametrize("fault", [after_doing_it(hang_up), refuse(200, "InternalError")])
def test_a_multipart_upload_survives_faults_in_each_step(fresh, proxy, large, fault):
    rules = [proxy.inject("partNumber=2", hang_up, times=1), proxy.inject("POST .*uploadId", fault, times=1)]
    proxy.inject("POST .*uploads", PASSING["throttling"], times=1)
    fresh.run("append", large, "--create")
    assert [rule.hits for rule in rules] == [1, 1]
    assert fresh.peer_rows() == pq.read_table(large).to_pylist()
    assert store.unfinished_uploads(fresh.prefix) == []


@pytest.mark.parametrize("pattern", ["partNumber=1", "POST .*uploadId"])
def test_a_multipart_upload_that_fails_is_aborted(fresh, proxy, large, pattern):
    def note_and_fail(request, forward):
        unfinished.extend(store.unfinished_uploads(fresh.prefix))
        return PASSING["500"](request, forward)

    unfinished = []
    proxy.inject(pattern, note_and_fail)
    assert "InternalError" in fresh.run("append", large, "--create", code=9, **BRIEFLY)
    assert unfinished and store.unfinished_uploads(fresh.prefix) == fresh.objects() == []


def test_a_conflict_on_completing_an_upload_is_not_tried_again(fresh, proxy, large):
    rule = proxy.inject("POST .*uploadId", PASSING["409"])
    assert "409" in fresh.run("append", large, "--create", code=9)
    assert rule.hits == 1 and store.unfinished_uploads(fresh.prefix) == fresh.objects() == []
    proxy.reset()
    rule = proxy.inject("POST .*uploadId", after_doing_it(PASSING["409"]))
    fresh.run("append", large, "--create")
    assert rule.hits == 1 and fresh.peer_rows() == pq.read_table(large).to_pylist()


def test_bytes_of_another_range_or_another_object_are_refused(fresh, proxy, large):
    def retag(request, forward):
        reply = forward(request)
        return replace(reply, headers=reply.headers | {"etag": request.headers["range"]})

    store.call("PUT", fresh.prefix, body=large.read_bytes())
    for fault, words in [(without_header("range"), "range of bytes"), (retag, "replaced")]:
        proxy.reset()
        proxy.inject(f"GET /{store.BUCKET}/{fresh.prefix}$", fault)
        assert words in fresh.run("read", code=9)
