format: 1
source: An example. Put the thread's forum and title here

# Give every claim of the thread a row, and state its range before the first run.
claims:
  - id: 1
    says: Searching a list is much slower than searching a set.
    reported: 100x
    scenario: search
    cell: posted
    against: mended
    at_least: 10x
    built_in: The size of the list is ours.  # leave this out where the code and sizes are the poster's
  - id: 2
    says: It crashes after some days.
    skip: The thread gives too little detail to try.

controls:
  - id: list
    says: The slow side really searches a list.
    scenario: search
    cell: posted
    metric: fact:container
    equals: list

# A sentence is shown only where the results that it names came out that way.
explanation:
  - says: A list is searched item by item.
    holding: [1, list]

remedies:
  - id: set
    says: A set at least halves the time.
    scenario: search
    cell: mended
    against: posted
    at_most: 0.5x

full:
  search: {params: {size: 20000}}
