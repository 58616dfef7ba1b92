"""Each program under programs/ is repaired and then run, or is declined for the reason that it gives."""

import pytest
import repair_trials

CASES = repair_trials.load()


def cases(declined):
    return [pytest.param(case, id=case.name) for case in CASES if ("declined" in case.marks) is declined]


@pytest.mark.parametrize("case", cases(declined=False))
def test_the_program_does_what_it_did_and_has_its_gradient(case, tmp_path):
    outcome = repair_trials.repair(case, tmp_path, unsafe="unsafe" in case.marks)

    assert outcome.changes
    assert not outcome.report.findings
    if "unsafe" in case.marks:
        assert any(finding.fix.applicability == "unsafe" for finding in outcome.repaired)
    text = "".join(after.text for _, after in outcome.changes)
    assert [line for line in case.expected if line not in text] == []
    assert repair_trials.fault_of(case, tmp_path, outcome) == ""


@pytest.mark.parametrize("case", cases(declined=True))
def test_the_program_is_reported_and_left_as_it_is(case, tmp_path):
    outcome = repair_trials.repair(case, tmp_path, unsafe=True)

    assert not outcome.changes
    advice = " ".join(finding.help for finding in outcome.report.findings)
    assert case.expected
    assert [reason for reason in case.expected if reason not in advice] == []
