"""A runner config becomes Beam options, and whatever must be started. Importing this does not import Beam."""

from gramsift.runners.config import RunnerConfig, load_runner
from gramsift.runners.diagnosis import Finding, doctor, fetch_jar
from gramsift.runners.failures import explain_failure
from gramsift.runners.launching import launch

__all__ = ["Finding", "RunnerConfig", "doctor", "explain_failure", "fetch_jar", "launch", "load_runner"]
