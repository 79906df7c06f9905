"""The data sets of the Institute of Automation, Chinese Academy of Sciences."""
