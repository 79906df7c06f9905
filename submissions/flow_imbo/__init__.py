"""Two MobileNetV2 streams with a butterfly search. Start reading at `flow_imbo.py`."""

from gaitbench.submissions.flow_imbo.flow_imbo import FlowImboClassifier, FlowImboRecognizer

__all__ = ["FlowImboClassifier", "FlowImboRecognizer"]
