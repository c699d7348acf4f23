<routes>
    <flow id="car" from="road" to="road" begin="0" period="2" number="3" departLane="best"/>
</routes>
