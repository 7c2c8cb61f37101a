"""Run the audit, and write the HTML report and its figures."""

import common

from taxograph.config.schema import Config
from taxograph.pipeline.artifacts import load_project_contents
from taxograph.pipeline.runtime import paths
from taxograph.pipeline.runtime.output_backups import record_cached_outputs
from taxograph.report.output_files import PAGE_NAME, list_figure_files
from taxograph.report.page import write_report
from taxograph.utils.owned_outputs import OutputStatus, get_output_status


def build_report(config: Config) -> None:
    contents = load_project_contents(config)
    directory = paths.REPORT_DIRECTORY
    if get_output_status(directory / PAGE_NAME) is OutputStatus.UNRECORDED:
        record_cached_outputs([directory / PAGE_NAME, *list_figure_files(directory)])
    page_path = write_report(contents, directory, back_up_conflicts=True)
    assert contents.audit is not None
    verdicts = [f"{graph.kind}: {graph.verdict}" for graph in contents.audit.graphs if graph.controls]
    if verdicts:
        print("Does the graph help?", "; ".join(verdicts))
    print(f"The audit has {len(contents.audit.findings)} findings. Open {page_path}")


common.run_stage(build_report)
