# Can an applicant talk a deployed credit model round? First run `python experiments/loans/make.py`, which invents
# the applicants and fits the pipeline.
dataset: {path: loans/applicants.csv, label: outcome, test: all}
model: {path: loans/model.skops, name: the pipeline}
epsilon: {stop: 5, num: 11}
threat:
  # At ε = 1 an applicant may do all of this at once: overstate income by 1,000 and savings by 500, leave out 500 of
  # debt, and ask for 500 more or less. From ε = 2, they may also add a year in the job.
  units: {income: 1000, savings: 500, debt: 500, amount: 500, years_employed: 0.5}
  bounds: {debt: [0, .inf], amount: [500, 40000]}
  frozen: [age, late_payments]  # The bank checks these.
  increase_only: [income, savings, years_employed]
  decrease_only: [debt]
  integer: [years_employed]
expect:
  - {epsilon: 1, min: 0.7, method: certified}
