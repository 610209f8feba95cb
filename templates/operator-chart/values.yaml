image: example.com/widget-operator:0.1.0
replicas: 1
# Widgets to create along with the operator, by name.
widgets: {}
