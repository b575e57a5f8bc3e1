"""The trace benchmarks of scripts/bench: figures worked out by hand, bad files and real traces."""

import json
import subprocess

import pytest
from harness import BIN, PYTHON, REPOSITORY

TRACES = REPOSITORY.parent / "shared/traces"
REAL_NODES = TRACES / "openb/openb_node_list_gpu_node.csv"
NODES = "sn,cpu_milli,memory_mib,gpu,model\n"
PODS = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n"
TEN_GPUS = NODES + "a,64000,65536,10,T4\n"
ONE_POD = PODS + "p,1000,1024,1,1000,\n"

needs_traces = pytest.mark.skipif(not TRACES.is_dir(), reason=f"there are no traces in {TRACES}")


class Bench:
    """Runs a workload in a folder, with the text of each file in place of its name."""

    def __init__(self, folder):
        self.folder = folder

    def run(self, *words, **files):
        command = [PYTHON, "-B", REPOSITORY / "scripts/benchmarks/bench.py", BIN, *words]
        for flag, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            (self.folder / flag).write_bytes(data)
            command += [f"--{flag}", flag]
        return subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env={"PYTHONPATH": str(REPOSITORY / "lib/python")},
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )

    def lines(self, *words, **files):
        result = self.run(*words, **files)
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    def figures(self, *words, **files):
        return {line["metric"]: line["value"] for line in self.lines(*words, **files)}

    def refusal(self, *words, **files):
        result = self.run(*words, **files)
        assert (result.returncode, result.stdout) == (2, "")
        return result.stderr


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def job(submitted, width, run, limit, allocated=-1):
    return f"1 {submitted} -1 {run} {allocated} -1 -1 {width} {limit} -1 1 1 1 -1 -1 -1 -1 -1\n"


def log(processors, *jobs):
    return f"; MaxProcs: {processors}\n" + "".join(jobs)


def waits(figures, suffix=""):
    names = ("bounded_slowdown", "longest_wait", "wide_mean_wait")
    return pytest.approx([figures[name + suffix] for name in names], abs=1e-4)


@pytest.mark.parametrize(
    ("nodes", "pod", "allocated"),
    [
        pytest.param(TEN_GPUS, "p,1000,1024,1,1000,", 100, id="all fit"),
        pytest.param(TEN_GPUS, "p,16000,1024,1,1000,", 40, id="cpu runs out"),
        pytest.param(TEN_GPUS, "p,1000,20000,1,1000,", 30, id="memory runs out"),
        pytest.param(TEN_GPUS, "p,1000,1024,1,600,", 60, id="a fraction needs one device"),
        pytest.param(TEN_GPUS, "p,0,0,1,300,", 90, id="fractions share"),
        pytest.param(TEN_GPUS, "p,1000,1024,1,1000,A100", 0, id="no such model"),
        pytest.param(
            NODES + "a,8000,8192,5,T4\nb,8000,8192,5,T4\nc,8000,8192,0,\n",
            "p,1000,1024,2,1000,",
            80,
            id="whole GPUs need one node",
        ),
        pytest.param(
            NODES + "a,8000,8192,1,T4\nb,8000,8192,2,G2\nc,8000,8192,7,G3\n",
            "p,1000,1024,1,1000,T4|G2|G2",
            30,
            id="only the models named",
        ),
    ],
)
def test_copies_of_one_pod_fill_what_they_can(bench, nodes, pod, allocated):
    figures = bench.figures("packing", nodes=nodes, pods=PODS + pod)
    for peer in ("", "_of_fgd", "_of_best_fit"):
        assert figures["allocated_at_100" + peer] == allocated
        assert figures["allocated_at_130" + peer] == allocated


def test_a_list_of_just_130_per_cent_is_offered_once_in_an_order_that_the_seed_fixes(bench):
    pods = PODS + 10 * "fits,1000,1024,1,1000,\n" + 3 * "never,1000,1024,1,1000,A100\n"

    def samples():
        lines = bench.lines("packing", "--seeds", 20, nodes=TEN_GPUS, pods=pods)
        return {line["metric"]: line["samples"] for line in lines if line["unit"] == "%"}

    first = samples()
    assert first["allocated_at_130"] == 20 * [100]
    assert {70, 80} <= set(first["allocated_at_100"]) <= {70, 80, 90, 100}
    assert first["allocated_at_100_of_fgd"] == first["allocated_at_100"]
    assert samples() == first


def test_a_figure_is_the_mean_of_ten_seeds_and_a_model_is_marked_as_one(bench):
    pods = ONE_POD + "never,1000,1024,1,1000,A100\n"
    lines = bench.lines("packing", nodes=TEN_GPUS, pods=pods)
    assert [(line["peer"], line["metric"], line["unit"]) for line in lines] == [
        ("schedd", "allocated_at_100", "%"),
        ("schedd", "allocated_at_130", "%"),
        ("schedd", "placement_time", "us"),
        ("schedd", "submit_and_placement_time", "us"),
        ("fgd (model)", "allocated_at_100_of_fgd", "%"),
        ("fgd (model)", "allocated_at_130_of_fgd", "%"),
        ("best_fit (model)", "allocated_at_100_of_best_fit", "%"),
        ("best_fit (model)", "allocated_at_130_of_best_fit", "%"),
    ]
    for line in lines:
        assert line["workload"] == "packing"
        assert len(line["samples"]) == 10
        assert line["value"] == pytest.approx(sum(line["samples"]) / 10, abs=1e-3)


SAVED_AS = {
    "with a byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "in UTF-16 with tabs": lambda text: text.replace(",", "\t").encode("utf-16"),
    "with semicolons": lambda text: text.replace(",", ";"),
    "with the separator named": lambda text: "sep=;\n" + text.replace(",", ";"),
    "in capitals": str.upper,
    "with spaces in names": lambda text: text.replace("_", " "),
    "with a title and blank rows": lambda text: "Export, May\n\n" + text.replace("\n", "\n,,,\n\n"),
    "with decimals": lambda text: text.replace("8000", "8000.0"),
    "with exponents": lambda text: text.replace("600", "6.0E+02"),
    "in reverse order": lambda text: "".join(
        ",".join(reversed(row.split(","))) + "\n" for row in text.splitlines()
    ),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_lists_are_read_as_people_save_them(bench, form):
    nodes = SAVED_AS[form](NODES + "a,8000,8192,4,T4\nb,8000,8192,6,G2\n")
    pods = SAVED_AS[form](PODS + "p,1000,1024,1,600,t4|A10\nq,1000,1024,1,600,T4\n")
    assert bench.figures("packing", nodes=nodes, pods=pods)["allocated_at_130"] == 24


def test_a_pod_list_may_end_at_gpu_milli(bench):
    pods = "name,cpu_milli,memory_mib,num_gpu,gpu_milli\np,1000,1024,4,1000\n"
    assert bench.figures("packing", nodes=TEN_GPUS, pods=pods)["allocated_at_130"] == 80


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"pods": ONE_POD + "\nq,lots,1024,1,1000,\n"}, "pods:4: cpu_milli is 'lots'"),
        ({"pods": ONE_POD + "q,-1,1024,1,1000,\n"}, "pods:3: cpu_milli is '-1'"),
        ({"pods": ONE_POD + "q,12.000,1024,1,1000,\n"}, "pods:3: cpu_milli is '12.000'"),
        ({"pods": ONE_POD + "q,1000,,1,1000,\n"}, "pods:3: memory_mib is ''"),
        ({"pods": ONE_POD + "q,1000,1024,1,1500,\n"}, "pods:3: gpu_milli is '1500'"),
        ({"pods": ONE_POD + "q,1000,1024,2,500,\n"}, "pods:3: num_gpu is 2 and gpu_milli 500"),
        ({"pods": ONE_POD + "q,1000,1024,1,0,\n"}, "pods:3: num_gpu is 1 and gpu_milli 0"),
        ({"pods": ONE_POD + "q,0,0,0,0,T4\n"}, "pods:3: this pod asks for nothing"),
        ({"pods": ONE_POD + "q,1000,10"}, "pods:3: this row has 3 values, but the header has 6"),
        ({"pods": ONE_POD + "q,1,000,1024,1,1000,T4\n"}, "pods:3: this row has 7 values"),
        ({"pods": ONE_POD + '"q,1000,1024,1,1000,\n'}, "pods:3: a quote opens here"),
        ({"pods": TEN_GPUS}, "pods:1: the header has no column 'num_gpu'"),
        ({"pods": PODS.replace("name", "GPU_milli")}, "column 'gpu_milli' twice"),
        ({"pods": PODS}, "pods: there are no pods"),
        ({"pods": ""}, "pods: there are no pods"),
        ({"pods": PODS + "p,1000,1024,0,0,\n"}, "pods: no pod asks for a GPU"),
        ({"pods": PODS + "p,1,1,1,1,\n" + 99 * "q,1,1,0,0,\n"}, "would take 1000000 such pods"),
        ({"pods": b"\x1f\x8b\x08\0"}, "pods: this is compressed"),
        ({"nodes": TEN_GPUS + "b,8000,8192,1.5,T4\n"}, "nodes:3: gpu is '1.5'"),
        ({"nodes": TEN_GPUS + "a,8000,8192,1,T4\n"}, "nodes:3: the node 'a' is listed twice"),
        ({"nodes": TEN_GPUS + "Total,64000,65536,10,\n"}, "nodes:3: this row looks like a total"),
        ({"nodes": NODES}, "nodes: there are no nodes"),
        ({"nodes": NODES + "a,8000,8192,0,\n"}, "nodes: no node has a GPU"),
    ],
)
def test_a_bad_list_is_refused_with_its_line(bench, files, complaint):
    assert complaint in bench.refusal("packing", **{"nodes": TEN_GPUS, "pods": ONE_POD} | files)


def test_bad_flags_are_refused(bench):
    assert "give --pods FILE" in bench.refusal("packing", nodes=TEN_GPUS)
    assert "--seeds is '0'" in bench.refusal("packing", "--seeds", 0, nodes=TEN_GPUS, pods=ONE_POD)
    assert "cannot read 'gone'" in bench.refusal("backfill", "--swf", "gone")
    wide = log(5000, job(0, 5000, 1, 1))
    assert "at most 4096 ranks" in bench.refusal("backfill", "--cpus-per-node", 8, swf=wide)
    assert "bench backfill --swf FILE" in bench.refusal("tasks", "backfill")


def test_variants_are_built_from_the_kinds_of_pod_that_the_list_has(bench):
    pods = PODS + 20 * "p,1000,1024,1,1000,\nq,1000,1024,1,600,\n"
    result = bench.run("packing_variants", nodes=TEN_GPUS, pods=pods)
    assert "lacks the pods for cpu5, " in result.stderr
    figures = {x["metric"]: x["value"] for x in map(json.loads, result.stdout.splitlines())}
    assert {name.split("_")[0] for name in figures} == {f"gpushare{n}" for n in (20, 40, 80, 100)}
    assert figures["gpushare100_allocated_at_130"] == 60
    assert figures["gpushare100_allocated_at_130_of_fgd"] == 60
    assert figures["gpushare100_margin_at_130"] == 0
    assert figures["gpushare20_allocated_at_130"] > figures["gpushare80_allocated_at_130"] > 60
    assert "too much alike" in bench.refusal("packing_variants", nodes=TEN_GPUS, pods=ONE_POD)


def test_churn_gives_the_core_and_best_fit_the_same_arrivals(bench):
    # One node and one shape leave nothing to choose, so the two must agree.
    nodes = NODES + "a,1000000,1000000,200,T4\n"
    figures = bench.figures("packing_churn", nodes=nodes, pods=ONE_POD)
    ours = {name: value for name, value in figures.items() if not name.endswith("_of_best_fit")}
    assert ours == {name: figures[name + "_of_best_fit"] for name in ours}
    assert 70 < ours["mean_allocated_at_90"] < ours["mean_allocated_at_130"] < 100
    # A quarter of the gangs need a node for each rank.
    assert 0 < ours["gangs_placed_at_130"] < ours["gangs_placed_at_90"] < 90


# The second job claims the machine for time 100. The third might delay it, and waits until 150. The
# fourth cannot, and starts at once. So the waits are 0, 90, 130 and 0.
CLAIMED = (job(0, 3, 100, 100), job(10, 4, 50, 50), job(20, 1, 30, 200), job(30, 1, 5, 60))
CLAIMED_WAITS = [(1 + 140 / 50 + 160 / 30 + 1) / 4, 130, (0 + 90) / 2]


@pytest.mark.parametrize("flags", [(), ("--cpus-per-node", 1), ("--cpus-per-node", 3)])
def test_a_job_passes_a_claim_only_if_its_limit_ends_in_time(bench, flags):
    figures = bench.figures("backfill", *flags, swf=log(4, *CLAIMED))
    assert waits(figures) == CLAIMED_WAITS
    assert waits(figures, "_of_easy") == CLAIMED_WAITS


def test_the_core_backfills_the_shortest_limit_first_and_easy_the_oldest(bench):
    # One processor is free from 20 to 100, which is enough for either of the last two.
    jobs = [job(0, 3, 100, 100), job(0, 1, 20, 20), job(1, 4, 10, 10)]
    figures = bench.figures("backfill", swf=log(4, *jobs, job(2, 1, 70, 70), job(3, 1, 20, 20)))
    assert waits(figures) == [(2 + 109 / 10 + 178 / 70 + 37 / 20) / 5, 108, 99 / 2]
    assert waits(figures, "_of_easy") == [(2 + 109 / 10 + 88 / 70 + 127 / 20) / 5, 107, 99 / 2]


def test_a_job_without_a_limit_passes_only_into_room_that_the_claim_leaves(bench):
    jobs = [job(0, 4, 100, 100), job(1, 5, 10, 10), job(2, 1, 500, -1), job(3, 1, 20, -1)]
    figures = bench.figures("backfill", swf=log(6, *jobs))
    assert waits(figures) == [(1 + 109 / 10 + 1 + 127 / 20) / 4, 107, 99 / 2]
    assert waits(figures, "_of_easy") == [(1 + 109 / 10 + 1 + 127 / 20) / 4, 107, 99 / 2]


def test_what_ends_at_an_instant_is_gone_before_what_arrives_then(bench):
    # Otherwise the third would pass the second, and hold it up until 30.
    swf = log(2, job(0, 1, 10, 100), job(1, 2, 10, 10), job(10, 1, 20, 20))
    figures = bench.figures("backfill", swf=swf)
    assert figures["longest_wait"] == figures["longest_wait_of_easy"] == 10


def test_a_log_is_cleaned_as_the_method_says(bench):
    cut_to_its_limit = job(0, 4, 500, 30)
    width_from_field_5 = job(0, -1, 2, 60, allocated=4)
    dropped = [job(0, 0, 10, 10), job(0, 1, 0, 10), job(-1, 1, -1, 10), job(0, 5, 10, 10)]
    swf = log(4, *dropped, cut_to_its_limit, width_from_field_5)
    figures = bench.figures("backfill", swf=swf)
    assert (figures["jobs"], figures["jobs_too_wide"]) == (2, 1)
    assert waits(figures) == [(1 + 32 / 10) / 2, 30, 15]
    assert "dropped 1 job wider than the machine's 4" in bench.run("backfill", swf=swf).stderr


@pytest.mark.parametrize(
    "swf",
    [
        "; MaxNodes: 4\n" + "".join(CLAIMED),
        "; MaxProcs: 4\n; MaxNodes: 2\n" + "".join(CLAIMED),
        "; MaxProcs: -1\n;maxnodes:4 (3 1)\n" + "".join(CLAIMED),
        "\ufeffLast week\r\n\r\n" + log(4, *CLAIMED).replace("\n", "\r\n\r\n"),
        log(4, *(line.replace(" ", "\t") for line in CLAIMED)).encode("utf-16"),
        log(4, *(line.replace(" ", ",") for line in CLAIMED)),
        log(4, *reversed(CLAIMED)).rstrip(),
    ],
    ids=["nodes", "processors first", "partitions", "title", "UTF-16", "commas", "unsorted"],
)
def test_logs_are_read_as_people_save_them(bench, swf):
    assert waits(bench.figures("backfill", swf=swf)) == CLAIMED_WAITS


@pytest.mark.parametrize(
    ("swf", "complaint"),
    [
        (log(4, *CLAIMED, "5 40 -1 10\n"), "swf:6: this line has 4 fields, but a job has 18"),
        (log(4, "no job\n", *CLAIMED), "swf:2: this line has 2 fields"),
        (log(4, "\n", job(0, 1, "ten", 10)), "swf:3: field 4 is 'ten', not a number"),
        (log(4, job(0, 1, "nan", 10)), "swf:2: field 4 is 'nan', not a number"),
        (log(4, job(0, 1, "1e300", 10)), "swf:2: field 4 is '1e300'"),
        (log(4, job(0, 1.5, 10, 10)), "swf:2: field 8 is '1.5'"),
        (log(4, job(-1, 1, 10, 10)), "swf:2: this job has no submit time"),
        (log("many", *CLAIMED), "swf:1: MaxProcs is 'many'"),
        ("".join(CLAIMED), "swf: the header does not give the machine's size"),
        (log(4), "swf: there is no job"),
        (log(4, job(0, 5, 10, 10)), "swf: every job is wider than the machine's 4 processors"),
    ],
    ids=range(11),
)
def test_a_bad_log_is_refused_with_its_line(bench, swf, complaint):
    assert complaint in bench.refusal("backfill", swf=swf)


@needs_traces
@pytest.mark.parametrize(
    ("pods", "least", "published_for_fgd"),
    [
        ("default", (95.8, 95.9), 95.39),
        ("gpuspec33", (95, 95), 94.55),
        ("gpushare60", (0, 0), 91.4),
    ],
)
def test_the_core_strands_less_gpu_than_fgd_on_alibabas_trace(
    bench, pods, least, published_for_fgd
):
    pods = TRACES / f"openb/openb_pod_list_{pods}.csv"
    figures = bench.figures("packing", "--nodes", REAL_NODES, "--pods", pods, "--seeds", 3)
    assert figures["allocated_at_100"] >= least[0]
    assert figures["allocated_at_130"] >= max(least[1], published_for_fgd + 0.3)
    assert figures["allocated_at_130"] >= figures["allocated_at_130_of_fgd"] + 0.3
    assert figures["allocated_at_130_of_fgd"] == pytest.approx(published_for_fgd, abs=0.4)


@needs_traces
def test_the_margin_over_fgd_holds_for_other_mixes_of_pods(bench):
    pods = TRACES / "openb/openb_pod_list_default.csv"
    figures = bench.figures("packing_variants", "--nodes", REAL_NODES, "--pods", pods, "--seeds", 1)
    margins = {name: value for name, value in figures.items() if name.endswith("_margin_at_130")}
    assert len(margins) == 12
    assert min(margins.values()) >= 0.3, margins


@needs_traces
def test_the_core_beats_easy_on_the_kth_log(bench):
    figures = bench.figures("backfill", "--swf", TRACES / "swf/KTH-SP2.swf")
    assert figures["jobs"] == 28_481
    assert figures["bounded_slowdown_of_easy"] == pytest.approx(92.58, abs=0.2)
    assert figures["bounded_slowdown"] <= 70
    assert figures["longest_wait"] <= 290_000
    assert figures["wide_mean_wait"] <= figures["wide_mean_wait_of_easy"]
