<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="clstress">
{%- for suite in suites %}
  <testsuite name="{{ suite.name }}" hostname="{{ suite.host }}" timestamp="{{ suite.started }}" tests="{{ suite.cases.len() }}" failures="{{ suite.count(Element::Failure) }}" errors="{{ suite.count(Element::Error) }}" skipped="{{ suite.count(Element::Skipped) }}" time="{{ "{:.3}"|format(suite.seconds()) }}">
    <properties>
{%- for (name, value) in suite.properties %}
      <property name="{{ name }}" value="{{ value }}"/>
{%- endfor %}
    </properties>
{%- for case in suite.cases %}
    <testcase classname="clstress.{{ suite.name }}" name="{{ case.name }}" time="{{ "{:.3}"|format(case.seconds) }}"
{%- if case.problem.is_some() || case.standing.is_some() %}>
{%- if let Some(problem) = case.problem %}
{%- if problem.element == Element::Skipped %}
      <skipped message="{{ problem.message }}"/>
{%- else %}
      <{{ problem.element }} type="{{ problem.status }}" message="{{ problem.message }}">{{ problem.details }}</{{ problem.element }}>
{%- endif %}
{%- endif %}
{%- if let Some(standing) = case.standing %}
      <system-out>{{ standing }}</system-out>
{%- endif %}
    </testcase>
{%- else %}/>
{%- endif %}
{%- endfor %}
  </testsuite>
{%- endfor %}
</testsuites>
