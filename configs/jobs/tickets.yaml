# The demo. Run it from the top of the checkout: gramsift run configs/jobs/tickets.yaml
# The support tickets are model-written and model-labelled.
input: examples/tickets.csv
text: message
label: topic
keep: id
ngrams: 1-2
top-k: 500
output: out/demo
