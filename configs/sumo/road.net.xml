<net version="1.9">
    <location netOffset="0,0" convBoundary="0,0,500,0" origBoundary="0,0,500,0" projParameter="!"/>
    <edge id="road" from="west" to="east">
        <lane id="road_0" index="0" speed="13.89" length="500" shape="0,-4.8 500,-4.8"/>
        <lane id="road_1" index="1" speed="13.89" length="500" shape="0,-1.6 500,-1.6"/>
    </edge>
    <junction id="west" type="dead_end" x="0" y="0" incLanes="" intLanes=""/>
    <junction id="east" type="dead_end" x="500" y="0" incLanes="road_0 road_1" intLanes=""/>
</net>
