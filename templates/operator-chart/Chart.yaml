apiVersion: v2
name: widget-operator
version: 0.1.0
appVersion: 0.1.0
description: An ordinary operator chart, with the five faults that trueup ends
